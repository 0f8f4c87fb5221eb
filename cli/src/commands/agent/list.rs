use clap::Args;
use maverick_api::Result;
use maverick_api::v1::Provider;

use crate::client::Client;
use crate::commands::status;
use crate::show::word;

/// Show the providers: installed, trusted, and the levels that each can honour
#[derive(Args)]
pub(crate) struct List;

impl List {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let (out, found) = (client.out, super::providers(client).await?);
        out.data(&found.providers, |providers| {
            out.table(["PROVIDER", "PROGRAM", "TRUST", "PERMISSIONS"], providers.iter().map(row));
            out.line(format!("\nThe ceiling is `{}`", found.max_permission));
        });
        let installed: Vec<_> =
            found.providers.iter().filter(|provider| provider.installed).collect();
        match installed.first() {
            None => advise_install(client, &found.providers),
            Some(first) if !installed.iter().any(|provider| provider.trusted) => {
                out.next(format!("maverick agent trust {}", word(&first.name)));
            }
            Some(_) => status::name_next(client).await?,
        }
        Ok(())
    }
}

pub(in crate::commands) fn advise_install(client: &Client, providers: &[Provider]) {
    client.out.note("\nNo agent is on your PATH. Install one:");
    for provider in providers.iter().filter(|provider| !provider.install.is_empty()) {
        client.out.note(format!("  {}: {}", provider.name, provider.install));
    }
    client.out.next("maverick init");
}

fn row(provider: &Provider) -> [String; 4] {
    let program = match provider.command.first() {
        Some(program) if !provider.installed => format!("{program} (not installed)"),
        _ => provider.binary.clone(),
    };
    let trust = match (provider.trusted, provider.allowed) {
        (true, true) => "trusted",
        (true, false) => "needs `maverick allow`",
        (false, _) => "not trusted",
    };
    [provider.name.clone(), program, trust.to_owned(), provider.permissions.join(", ")]
}
