use std::path::PathBuf;

use clap::Args;
use maverick_api::Result;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{CheckBaseline, Error, ErrorKind, GeneratePlan, Refuel};

use super::fly::{self, FlightOptions};
use super::init::{self, Crew, Init};
use super::{plan, refuel};
use crate::client::Client;
use crate::{ask, show};

/// Go from a PRD to a finished branch: init, plan, refuel and fly
///
/// It pauses once, to show you the plan. Run again with the same PRD, it goes on where it was.
#[derive(Args, Default)]
pub(crate) struct Takeoff {
    /// The requirements, as a file
    pub(super) prd: PathBuf,
    /// The task's name [default: the file's]
    #[arg(long)]
    pub(super) name: Option<String>,
    /// Fly the plan without pausing
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Trust this provider
    #[arg(long, value_name = "PROVIDER")]
    pub(super) trust: Vec<String>,
    /// Start from the base, and not behind the newest task that has yet to land
    #[arg(long)]
    pub(super) no_chain: bool,
    /// Plan without a briefing, as is always done for now
    #[arg(long)]
    pub(super) skip_briefing: bool,
    #[command(flatten)]
    pub(super) options: FlightOptions,
}

impl Takeoff {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let (out, prd) = (client.out, plan::read_prd(&self.prd)?);
        let task = self.name.unwrap_or_else(|| name_of(&self.prd));
        let made = init::write_settings(client).await?;
        if made.created {
            init::show(out, &made);
        }
        if (Init { trust: self.trust, import_beads: false, yes: false }).find_crew(client).await?
            == Crew::Missing
        {
            return Err(Error::new(
                ErrorKind::Refused,
                "No installed agent is trusted in this repository",
            ));
        }
        let auto_commit = self.options.auto_commit;
        if !self.options.accept_red && self.options.base.is_none() {
            client.run_job(Order::CheckBaseline(CheckBaseline { auto_commit })).await?;
        }

        let plan = plan::generate(
            client,
            GeneratePlan { task: task.clone(), prd, reuse: true, auto_commit },
        )
        .await?;
        let base = self.options.base.clone().unwrap_or_default();
        let order = Refuel {
            task: task.clone(),
            base,
            dry_run: true,
            no_chain: self.no_chain,
            auto_commit,
        };
        let units = refuel::refuel(client, order.clone()).await?;
        out.line("");
        show::plan::plan(out, &plan);
        out.line("");
        show::plan::units(out, &units);
        out.line("");
        if units.epic.is_empty() {
            let flag = if auto_commit { " --auto-commit" } else { "" };
            ask::confirm(
                self.yes,
                "Fly this plan?",
                &format!("maverick refuel {task} && maverick fly --epic {task}{flag}"),
            )?;
            refuel::refuel(client, Refuel { dry_run: false, ..order }).await?;
        }
        fly::fly(client, self.options.order(task)).await
    }
}

fn name_of(prd: &std::path::Path) -> String {
    let stem = prd.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> =
        stem.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "task".to_owned() } else { words.join("-") }
}
