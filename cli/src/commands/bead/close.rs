use clap::Args;
use maverick_api::Result;
use maverick_api::v1::BeadEdit;

use crate::client::Client;

/// Close beads. One that is in flight is recalled, and does not merge
#[derive(Args)]
pub(super) struct Close {
    #[command(flatten)]
    beads: Beads,
    /// Changes nothing, and is here for scripts written for bd
    #[arg(long = "force", short = 'f')]
    _force: bool,
}

/// Open beads again
#[derive(Args)]
pub(super) struct Reopen {
    #[command(flatten)]
    beads: Beads,
}

#[derive(Args)]
struct Beads {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Why
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Close {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        self.beads.set_status(client, "closed", "Closed").await
    }
}

impl Reopen {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        self.beads.set_status(client, "open", "Reopened").await
    }
}

impl Beads {
    async fn set_status(self, client: &Client, status: &str, verb: &str) -> Result<()> {
        let (status, reason) = (Some(status.to_owned()), self.reason.unwrap_or_default());
        super::change(client, self.ids, BeadEdit { status, reason, ..BeadEdit::default() }, verb)
            .await
    }
}
