use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{Error, ErrorKind, GeneratePlan, PlanReport};

use crate::client::Client;
use crate::follow::unexpected_report;
use crate::show;

const MAX_PRD: u64 = 1 << 20;

/// Write a flight plan
#[derive(Subcommand)]
pub(crate) enum Plan {
    /// Have an agent turn a PRD into a flight plan
    Generate {
        /// The task's name
        name: String,
        /// The requirements, as a file; `-` is standard input
        #[arg(long, value_name = "FILE")]
        from_prd: PathBuf,
        /// Plan without a briefing, as is always done for now
        #[arg(long)]
        skip_briefing: bool,
    },
}

impl Plan {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let Self::Generate { name, from_prd, skip_briefing: _ } = self;
        let plan = generate(
            client,
            GeneratePlan { task: name, prd: read_prd(&from_prd)?, ..Default::default() },
        )
        .await?;
        client.out.data(&plan, |plan| show::plan::plan(client.out, plan));
        client.out.next(format!("maverick refuel {}", plan.task));
        Ok(())
    }
}

pub(super) async fn generate(client: &mut Client, order: GeneratePlan) -> Result<PlanReport> {
    match client.run_job(Order::GeneratePlan(order)).await? {
        Some(Report::Plan(plan)) => Ok(plan),
        _ => Err(unexpected_report()),
    }
}

pub(super) fn read_prd(path: &Path) -> Result<String> {
    let bad =
        |what: &str| Error::new(ErrorKind::Failed, format!("The PRD `{}` {what}", path.display()));
    let source: std::io::Result<Box<dyn Read>> = match path.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(path).map(|file| Box::new(file) as _),
    };
    let mut bytes = Vec::new();
    source.and_then(|source| source.take(MAX_PRD + 1).read_to_end(&mut bytes)).map_err(
        |error| {
            bad("cannot be read")
                .cause(error)
                .hint("Give the path of a text file that describes the change")
        },
    )?;
    if bytes.len() as u64 > MAX_PRD {
        return Err(bad("is larger than the limit of 1 MiB").hint("Split it into several tasks"));
    }
    String::from_utf8(bytes)
        .map_err(|error| bad("is not UTF-8 text").cause(error).hint("Save it as UTF-8"))
}
