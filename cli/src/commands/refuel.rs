use clap::Args;
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{self, RefuelReport};

use crate::client::Client;
use crate::follow::unexpected_report;
use crate::show;

/// Turn a flight plan into an epic and its beads
#[derive(Args)]
pub(crate) struct Refuel {
    /// The plan's name
    name: String,
    /// Show the beads without creating them. The next refuel uses the same ones
    #[arg(long)]
    dry_run: bool,
    /// The branch to start from and land on, instead of the current one
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Start from the base, and not behind the newest task that has yet to land
    #[arg(long)]
    no_chain: bool,
    /// Refuel without a briefing, as is always done for now
    #[arg(long)]
    skip_briefing: bool,
}

impl Refuel {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let Self { name, dry_run, base, no_chain, skip_briefing: _ } = self;
        let report = refuel(
            client,
            v1::Refuel {
                task: name,
                base: base.unwrap_or_default(),
                dry_run,
                no_chain,
                auto_commit: false,
            },
        )
        .await?;
        client.out.data(&report, |report| show::plan::units(client.out, report));
        client.out.next(match report.epic.as_str() {
            "" => format!("maverick refuel {}", report.task),
            epic => format!("maverick fly --epic {epic}"),
        });
        Ok(())
    }
}

pub(super) async fn refuel(client: &mut Client, order: v1::Refuel) -> Result<RefuelReport> {
    match client.run_job(Order::Refuel(order)).await? {
        Some(Report::Refuel(report)) => Ok(report),
        _ => Err(unexpected_report()),
    }
}
