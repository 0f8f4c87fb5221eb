use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{AllowRequest, GetConsentRequest, GetConsentResponse};

use super::status;
use crate::ask;
use crate::client::Client;

const QUESTION: &str = "Allow these settings?";

/// Read and allow the repository's settings that grant power
///
/// Trust, the ceiling, provider commands, hooks and sandbox grants take effect only after you have
/// allowed them, and again after they change.
#[derive(Args)]
pub(crate) struct Allow {
    /// Allow them without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Allow {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let consent = pending(client).await?;
        client.out.data(&consent.pending, |_| {});
        if consent.pending.is_empty() {
            client.out.note("Nothing waits for your consent");
        } else {
            show(client, &consent);
            ask::confirm(self.yes, QUESTION, "maverick allow --yes")?;
            allow(client, consent).await?;
        }
        status::name_next(client).await
    }
}

/// Asks for consent in the middle of another command. Says whether it was given.
pub(crate) async fn offer(client: &Client) -> Result<bool> {
    let consent = pending(client).await?;
    if consent.pending.is_empty() || !ask::is_interactive() {
        return Ok(false);
    }
    show(client, &consent);
    let given = ask::yes_or_no(QUESTION)? == Some(true);
    if given {
        allow(client, consent).await?;
    }
    Ok(given)
}

pub(super) async fn pending(client: &Client) -> Result<GetConsentResponse> {
    Ok(client
        .projects()
        .get_consent(GetConsentRequest { project: client.project() })
        .await?
        .into_inner())
}

pub(super) async fn allow(client: &Client, consent: GetConsentResponse) -> Result<()> {
    client
        .projects()
        .allow(AllowRequest { project: client.project(), fingerprint: consent.fingerprint })
        .await?;
    client.out.note("Allowed");
    Ok(())
}

fn show(client: &Client, consent: &GetConsentResponse) {
    client.out.heading("This repository's settings grant power");
    for grant in &consent.pending {
        // What is allowed must be seen whole, so odd characters are spelt out and not dropped.
        let spell = |text: &str| -> String {
            let spelt = |c: char| {
                if crate::output::one_line(&c.to_string()).is_empty() {
                    c.escape_unicode().to_string()
                } else {
                    c.into()
                }
            };
            text.chars().map(spelt).collect::<String>().replace('\n', "\n      ")
        };
        client.out.line(format!("  {}\n      {}", spell(&grant.setting), spell(&grant.value)));
    }
}
