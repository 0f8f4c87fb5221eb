use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{Provider, TrustRequest};

use super::PERMISSIONS;
use crate::ask;
use crate::client::Client;
use crate::commands::{allow, status};
use crate::show::word;

/// Let a provider run in this repository
#[derive(Args)]
pub(crate) struct Trust {
    /// Its name, as `maverick agent list` shows it
    provider: String,
    /// Also set the most that any run here may do
    #[arg(long, value_name = "LEVEL", value_parser = PERMISSIONS)]
    max_permission: Option<String>,
    /// Trust it without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Trust {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let listed = super::providers(client).await?;
        // The daemon explains a name that it does not know.
        let named = |provider: &&Provider| {
            provider.name == self.provider || provider.aliases.contains(&self.provider)
        };
        if let Some(provider) = listed.providers.iter().find(named) {
            let ceiling = self.max_permission.as_ref();
            let flag =
                ceiling.map(|level| format!(" --max-permission {level}")).unwrap_or_default();
            let again = format!("maverick agent trust {}{flag} --yes", word(&provider.name));
            ask::confirm(
                self.yes,
                &question(provider, ceiling.unwrap_or(&listed.max_permission)),
                &again,
            )?;
        }
        trust(client, &self.provider, self.max_permission).await?;
        if allow::pending(client).await?.pending.is_empty() {
            return status::name_next(client).await;
        }
        client.out.next("maverick allow");
        Ok(())
    }
}

pub(in crate::commands) fn question(provider: &Provider, ceiling: &str) -> String {
    let program = if provider.installed {
        &provider.binary
    } else {
        provider.command.first().unwrap_or(&provider.name)
    };
    let command: Vec<_> = [program]
        .into_iter()
        .chain(provider.command.iter().skip(1))
        .map(|part| word(part))
        .collect();
    format!(
        "Let {} (`{}`) run in this repository, with up to `{ceiling}` permission?",
        provider.name,
        command.join(" ")
    )
}

pub(in crate::commands) async fn trust(
    client: &Client,
    provider: &str,
    ceiling: Option<String>,
) -> Result<()> {
    let (provider, max_permission) = (provider.to_owned(), ceiling.unwrap_or_default());
    let done = format!("Trusted `{provider}`, in `.maverick/config.json`");
    client
        .agents()
        .trust(TrustRequest {
            project: client.project(),
            caller: client.caller(),
            provider,
            max_permission,
        })
        .await?;
    client.out.note(done);
    Ok(())
}
