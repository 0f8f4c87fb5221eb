use clap::Args;
use maverick_api::Result;
use maverick_api::v1::SteerRequest;

use super::status;
use crate::client::Client;

/// Tell a bead's running agent something. Its reviewer and later rounds hear it too
#[derive(Args)]
pub(crate) struct Steer {
    /// The bead's id
    bead: String,
    /// What to tell it
    #[arg(required = true)]
    text: Vec<String>,
}

impl Steer {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let request = SteerRequest {
            project: client.project(),
            caller: client.caller(),
            bead: self.bead,
            text: self.text.join(" "),
        };
        client.out.note(match client.agents().steer(request).await?.into_inner().delivered {
            true => "The agent has been told",
            false => "No agent is running for this bead. Its next one will be told",
        });
        status::name_next(client).await
    }
}
