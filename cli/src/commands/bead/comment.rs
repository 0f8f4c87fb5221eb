use std::path::PathBuf;

use clap::Args;
use maverick_api::Result;
use maverick_api::v1::BeadEdit;

use super::fields::read_text;
use crate::client::Client;

/// Add a comment to a bead
#[derive(Args)]
pub(super) struct Comment {
    id: String,
    #[arg(required_unless_present = "file")]
    text: Vec<String>,
    /// Read the comment from a file, or with `-` from standard input
    #[arg(long, short, conflicts_with = "text")]
    file: Option<PathBuf>,
}

impl Comment {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let text = self.file.as_deref().map_or_else(|| Ok(self.text.join(" ")), read_text)?;
        let edit = BeadEdit { comment: Some(text), ..BeadEdit::default() };
        super::change(client, vec![self.id], edit, "Commented on").await
    }
}
