use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use maverick_api::v1::{Error, ImportBeadsRequest, ImportBeadsResponse};
use maverick_api::{MAX_IMPORT, Result};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::fields::open;
use crate::client::Client;
use crate::output::Output;
use crate::show::count;

const CHUNK: u64 = 256 << 10;

/// Read beads from bd's JSONL: all of them, or none
#[derive(Args)]
pub(super) struct Import {
    /// The file, or `-` for standard input [default: .beads/issues.jsonl]
    file: Option<PathBuf>,
    #[arg(long, short, hide = true, conflicts_with = "file")]
    input: Option<PathBuf>,
}

impl Import {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let file = self.file.or(self.input).unwrap_or_else(|| ".beads/issues.jsonl".into());
        import(client, client.out, &file).await
    }
}

pub(crate) async fn import(client: &Client, out: Output, path: &Path) -> Result<()> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_IMPORT) {
        return Err(Error::failed(format!(
            "`{}` is over {} GiB",
            path.display(),
            MAX_IMPORT >> 30
        ))
        .hint("Split it, and import each part"));
    }
    let (file, (parts, stream)) = (open(path)?, mpsc::channel(4));
    let (unreadable, mut failure) = mpsc::channel(1);
    let (project, caller) = (client.project(), client.caller());
    let first = ImportBeadsRequest { project, caller, ..ImportBeadsRequest::default() };
    std::thread::spawn(move || send(first, file, &parts).map_err(|e| unreadable.blocking_send(e)));
    let answer = client.beads().import_beads(ReceiverStream::new(stream)).await;
    if let Ok(error) = failure.try_recv() {
        return Err(error.into());
    }
    out.data(&answer?.into_inner(), |report| show(out, report));
    Ok(())
}

/// Stops early if the daemon has stopped listening.
fn send(
    mut part: ImportBeadsRequest,
    mut file: impl Read,
    parts: &mpsc::Sender<ImportBeadsRequest>,
) -> std::io::Result<()> {
    loop {
        let last = file.by_ref().take(CHUNK).read_to_end(&mut part.data)? == 0;
        let full = ImportBeadsRequest { last, ..std::mem::take(&mut part) };
        if parts.blocking_send(full).is_err() || last {
            return Ok(());
        }
    }
}

fn show(out: Output, report: &ImportBeadsResponse) {
    let ImportBeadsResponse { created, updated, unchanged, .. } = *report;
    out.line(format!("Imported {created} new, {updated} updated, {unchanged} unchanged"));
    if report.skipped > 0 {
        let lines = count(report.skipped, "line");
        out.line(format!("Skipped {lines}: deleted, repeated, or not a bead"));
    }
    if report.kept > 0 {
        let (beads, ids) = (count(report.kept, "bead"), report.kept_ids.join(", "));
        out.line(format!("Kept {beads} (newer here, in flight, or up for a decision): {ids}"));
    }
    if report.cycle_count > 0 {
        out.note(format!(
            "warning: {} will never clear; break each with `maverick bead dep remove`\n  {}",
            count(report.cycle_count, "dependency cycle"),
            report.cycles.join("\n  ")
        ));
    }
}
