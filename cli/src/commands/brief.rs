use std::time::Duration;

use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{BriefRequest, Error, WatchBriefRequest};

use super::status;
use crate::client::Client;
use crate::show::beads;

/// How often a watcher looks for a daemon that has gone.
const RETRY: Duration = Duration::from_secs(1);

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
    /// How many beads of each state; 0 is all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u64,
    /// Show it again at each change, until Ctrl-C
    #[arg(long, short)]
    watch: bool,
}

impl Brief {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let Self { epic, human, all, limit, .. } = self;
        let epic = epic.unwrap_or_default();
        let request = BriefRequest { project: client.project(), epic, human, all, limit };
        if self.watch {
            return watch(client, request).await;
        }
        let (out, brief) = (client.out, client.beads().brief(request).await?.into_inner());
        out.data(&brief.beads, |found| match found.as_slice() {
            [] => out.line(beads::nothing(human)),
            found => beads::by_state(out, found),
        });
        if !brief.more.is_empty() {
            let states = brief.more.join(" and ");
            out.note(format!("There are more {states} beads; `--limit 0` shows all"));
        }
        status::name_next(client).await
    }
}

async fn watch(client: &mut Client, request: BriefRequest) -> Result<()> {
    let (out, human, mut last) = (client.out, request.human, None);
    loop {
        let request = WatchBriefRequest { brief: Some(request.clone()) };
        let attempt = async {
            let mut briefs = client.beads().watch_brief(request).await?.into_inner();
            while let Some(brief) = briefs.message().await?.and_then(|next| next.brief) {
                if last.as_ref() != Some(&brief)
                    && !out.frame(&brief.beads, || beads::outline(&brief, human))
                {
                    return Ok(());
                }
                last = Some(brief);
            }
            Err(tonic::Status::unavailable("The stream ended"))
        };
        let Err(status) = attempt.await else { return Ok(()) };
        let said = Error::sent_with(&status);
        if said.is_some() && last.is_none() {
            return Err(status.into());
        }
        out.note("Lost the daemon; waiting for it");
        tokio::time::sleep(RETRY).await;
        // A daemon that crashed is started again. One that a person stopped stays stopped.
        if said.is_some() || client.reconnect().await.is_err() {
            while !client.rejoin().await? {
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}
