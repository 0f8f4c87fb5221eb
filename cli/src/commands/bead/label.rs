use clap::{Args, Subcommand};
use maverick_api::Result;
use maverick_api::v1::BeadEdit;

use crate::client::Client;

/// Add and remove labels
#[derive(Subcommand)]
pub(super) enum Label {
    /// Put a label on beads
    Add(Labelling),
    /// Take a label off beads
    #[command(alias = "rm")]
    Remove(Labelling),
}

#[derive(Args)]
pub(super) struct Labelling {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    label: String,
}

impl Label {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let mut edit = BeadEdit::default();
        let (labels, Labelling { ids, label }) = match self {
            Self::Add(labelling) => (&mut edit.add_labels, labelling),
            Self::Remove(labelling) => (&mut edit.remove_labels, labelling),
        };
        labels.extend(label.split(',').map(str::to_owned));
        super::change(client, ids, edit, "Updated").await
    }
}
