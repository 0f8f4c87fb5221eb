use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{BeadEdit, Error, ErrorKind};

use super::fields::Fields;
use crate::client::Client;

/// Change or claim beads. An empty value clears a field
#[derive(Args)]
pub(super) struct Update {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Take an open bead and start on it; fails if somebody has it
    #[arg(long, conflicts_with = "assignee")]
    claim: bool,
    /// open, in_progress, blocked, deferred, closed, pinned or hooked
    #[arg(long, short)]
    status: Option<String>,
    /// What it is, in one line
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Add a line to the notes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_notes: Option<String>,
    /// Labels to add, with commas between them
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    add_label: Vec<String>,
    /// Labels to remove
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    remove_label: Vec<String>,
}

impl Update {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let edit = BeadEdit {
            claim: self.claim,
            status: self.status,
            title: self.title,
            append_notes: self.append_notes,
            add_labels: self.add_label,
            remove_labels: self.remove_label,
            ..self.fields.into_edit()?
        };
        if edit == BeadEdit::default() {
            return Err(Error::new(ErrorKind::Usage, "No change was asked for")
                .hint("See what can change with `maverick bead update --help`"));
        }
        super::change(client, self.ids, edit, if self.claim { "Claimed" } else { "Updated" }).await
    }
}
