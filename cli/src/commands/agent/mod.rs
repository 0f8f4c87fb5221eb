pub(super) mod list;
pub(super) mod trust;
mod untrust;

use clap::Subcommand;
use maverick_api::Result;
use maverick_api::v1::{ListProvidersRequest, ListProvidersResponse};

use crate::client::Client;

/// The levels, from least to most.
const PERMISSIONS: [&str; 3] = ["read-only", "edit", "full"];

/// Choose which agents run here, and with how much power
#[derive(Subcommand)]
pub(crate) enum Agent {
    List(list::List),
    Trust(trust::Trust),
    Untrust(untrust::Untrust),
}

impl Agent {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::List(command) => command.run(client).await,
            Self::Trust(command) => command.run(client).await,
            Self::Untrust(command) => command.run(client).await,
        }
    }
}

pub(super) async fn providers(client: &Client) -> Result<ListProvidersResponse> {
    let request = ListProvidersRequest { project: client.project(), caller: client.caller() };
    Ok(client.agents().list_providers(request).await?.into_inner())
}
