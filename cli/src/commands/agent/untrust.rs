use clap::Args;
use maverick_api::Result;
use maverick_api::v1::UntrustRequest;

use crate::ask;
use crate::client::Client;
use crate::show::word;

/// Stop a provider from running in this repository
#[derive(Args)]
pub(crate) struct Untrust {
    /// Its name, as `maverick agent list` shows it
    provider: String,
    /// Do it without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Untrust {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let Self { provider, yes } = self;
        let again = format!("maverick agent untrust {} --yes", word(&provider));
        ask::confirm(yes, &format!("Stop trusting {provider} in this repository?"), &again)?;
        let done = format!("`{provider}` is not trusted here");
        client
            .agents()
            .untrust(UntrustRequest {
                project: client.project(),
                caller: client.caller(),
                provider,
            })
            .await?;
        client.out.note(done);
        client.out.next("maverick agent list");
        Ok(())
    }
}
