use clap::Args;
use maverick_api::Result;
use maverick_api::v1::BriefRequest;

use super::status;
use crate::client::Client;
use crate::show::beads;

/// Show the beads that are ready, in flight, blocked or waiting for you
#[derive(Args)]
pub(crate) struct Brief {
    /// Only this task or epic
    #[arg(long, value_name = "TASK")]
    epic: Option<String>,
    /// Only the beads that wait for a person
    #[arg(long)]
    human: bool,
    /// Closed beads too
    #[arg(long)]
    all: bool,
    /// How many beads; 0 is all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u64,
}

impl Brief {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let Self { epic, human, all, limit } = self;
        let request = BriefRequest {
            project: client.project(),
            epic: epic.unwrap_or_default(),
            human,
            all,
            limit,
        };
        let (out, found) = (client.out, client.beads().brief(request).await?.into_inner().beads);
        out.data(&found, |found| match found.as_slice() {
            [] => out.line(if human { "Nothing waits for you" } else { "No open beads" }),
            found => beads::by_state(out, found),
        });
        status::name_next(client).await
    }
}
