use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{Error, ExportBeadsRequest};

use crate::client::Client;
use crate::output::json_writer;
use crate::show::count;

/// Write every bead as bd's JSONL
#[derive(Args)]
pub(super) struct Export {
    /// The file to replace, instead of printing
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(hide = true, conflicts_with = "output")]
    file: Option<PathBuf>,
}

impl Export {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let Some(path) = self.output.or(self.file).filter(|path| path != "-") else {
            return copy(client, &mut json_writer()).await.map(drop);
        };
        let beads = replace(client, &path).await.map_err(|error| Error {
            message: format!("Cannot export to `{}`", path.display()),
            causes: [vec![error.message], error.causes].concat(),
            ..error
        })?;
        client.out.note(format!("Exported {} to {}", count(beads, "bead"), path.display()));
        Ok(())
    }
}

/// The file is either as it was or whole. A link to it stays a link, and a device stays a device.
async fn replace(client: &Client, path: &Path) -> Result<usize> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        return copy(client, &mut fs_err::File::create(path)?).await;
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::Builder::new()
        .permissions(existing.map_or(PermissionsExt::from_mode(0o666), |file| file.permissions()))
        .tempfile_in(path.parent().unwrap_or(&path))?;
    let beads = copy(client, &mut file).await?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failed| failed.error)?;
    Ok(beads)
}

/// Gives the number of beads.
async fn copy(client: &Client, to: &mut impl Write) -> Result<usize> {
    let request = ExportBeadsRequest { project: client.project() };
    let (mut chunks, mut beads) = (client.beads().export_beads(request).await?.into_inner(), 0);
    while let Some(chunk) = chunks.message().await? {
        beads += chunk.data.iter().filter(|byte| **byte == b'\n').count();
        match to.write_all(&chunk.data) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(beads)
}
