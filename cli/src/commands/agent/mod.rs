pub(super) mod list;
mod run;
mod runs;
pub(super) mod stage;
pub(super) mod trust;
mod untrust;

use clap::{Args, Subcommand};
use maverick_api::Result;
use maverick_api::v1::{Choice, ListProvidersRequest, ListProvidersResponse};

use crate::client::Client;

/// The levels, from least to most.
const PERMISSIONS: [&str; 3] = ["read-only", "edit", "full"];

/// Choose which agents run here, and with how much power
#[derive(Subcommand)]
pub(crate) enum Agent {
    List(list::List),
    Trust(trust::Trust),
    Untrust(untrust::Untrust),
    Stage(stage::Stage),
    Run(run::Run),
    Runs(runs::Runs),
}

/// The flags that choose how a run is made.
#[derive(Args, Default, PartialEq)]
pub(crate) struct ChoiceFlags {
    /// The agent
    #[arg(long)]
    provider: Option<String>,
    /// Its model
    #[arg(long)]
    model: Option<String>,
    /// Its reasoning effort
    #[arg(long)]
    effort: Option<String>,
    /// How much it may do, up to the ceiling
    #[arg(long, value_name = "LEVEL", value_parser = PERMISSIONS)]
    permission: Option<String>,
}

impl From<ChoiceFlags> for Choice {
    fn from(flags: ChoiceFlags) -> Self {
        let [provider, model, effort, permission] =
            [flags.provider, flags.model, flags.effort, flags.permission]
                .map(Option::unwrap_or_default);
        Self { provider, model, effort, permission }
    }
}

impl Agent {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::List(command) => command.run(client).await,
            Self::Trust(command) => command.run(client).await,
            Self::Stage(command) => command.run(client).await,
            Self::Run(command) => command.run(client).await,
            Self::Runs(command) => command.run(client).await,
            Self::Untrust(command) => command.run(client).await,
        }
    }
}

pub(super) async fn providers(client: &Client) -> Result<ListProvidersResponse> {
    let request = ListProvidersRequest { project: client.project(), caller: client.caller() };
    Ok(client.agents().list_providers(request).await?.into_inner())
}
