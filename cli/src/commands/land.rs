use clap::Args;
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{LandRequest, Landing, PrepareLanding};

use super::status;
use crate::ask;
use crate::client::Client;
use crate::follow::unexpected_report;
use crate::output::Output;
use crate::show::{count, word};

/// Show a finished task's commits, and merge them into your branch
#[derive(Args, Default)]
pub(crate) struct Land {
    /// The task or its epic; needed only when several are open
    pub(super) task: Option<String>,
    /// Land without being asked
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Show what would land, and stop
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Land one commit a bead, as is always done for now
    #[arg(long)]
    pub(super) no_curate: bool,
    /// The branch to land on, instead of the one that the task started from
    #[arg(long, value_name = "BRANCH")]
    pub(super) base: Option<String>,
}

impl Land {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let flag =
            self.base.as_ref().map(|base| format!(" --base {}", word(base))).unwrap_or_default();
        let order = PrepareLanding {
            task: self.task.unwrap_or_default(),
            base: self.base.unwrap_or_default(),
        };
        let Some(Report::Landing(landing)) = client.run_job(Order::PrepareLanding(order)).await?
        else {
            return Err(unexpected_report());
        };
        let Landing { task, base, commit, .. } = landing.clone();
        client.out.data(&landing, |_| {});
        show(client.out, &landing);
        if self.dry_run {
            client.out.next(format!("maverick land {task}{flag}"));
            return Ok(());
        }
        ask::confirm(
            self.yes,
            &format!("Land on `{base}`?"),
            &format!("maverick land {task}{flag} --yes"),
        )?;
        let done = format!("Landed `{task}` on `{base}`");
        client
            .work()
            .land(LandRequest { project: client.project(), caller: client.caller(), task, commit })
            .await?;
        client.out.note(done);
        status::name_next(client).await
    }
}

fn show(out: Output, landing: &Landing) {
    out.heading(format!(
        "Task {} adds {} to {}",
        landing.task,
        count(landing.commits.len(), "commit"),
        landing.base
    ));
    landing.commits.iter().for_each(|commit| out.line(format!("  {commit}")));
    out.line(format!("\n{}\n", landing.stat));
    out.line(match landing.verified {
        true => "The project's commands pass on the result.",
        false => "The result is unverified: the project has no commands, or one is still red as it was before.",
    });
}
