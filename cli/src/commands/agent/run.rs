use clap::Args;
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{Error, Fly, Verify};

use super::ChoiceFlags;
use crate::client::Client;
use crate::commands::fly::{self, FlightOptions};
use crate::commands::status;
use crate::follow::unexpected_report;
use crate::output::one_line;

/// Build one subtask and stop, or a whole task
#[derive(Args)]
pub(crate) struct Run {
    /// The task or its epic; needed only when several are open
    task: Option<String>,
    /// `next`, a subtask's number, or its id
    #[arg(long, value_name = "WHICH")]
    subtask: Option<String>,
    /// More guidance for the agent
    #[arg(long, value_name = "TEXT")]
    instruction: Option<String>,
    /// Build nothing: have a read-only agent check the criteria that are not ticked
    #[arg(long, conflicts_with_all = ["instruction", "FlightOptions"])]
    verify: bool,
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    options: FlightOptions,
}

impl Run {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let [task, subtask, instruction] =
            [self.task, self.subtask, self.instruction].map(Option::unwrap_or_default);
        let choice = Some(self.choice.into());
        if self.verify {
            return verify(client, Verify { task, subtask, choice }).await;
        }
        fly::fly(
            client,
            Fly { subtask, instruction, choice, one_task: true, ..self.options.order(task) },
        )
        .await
    }
}

async fn verify(client: &mut Client, order: Verify) -> Result<()> {
    let Some(Report::Verify(report)) = client.run_job(Order::Verify(order)).await? else {
        return Err(unexpected_report());
    };
    let out = client.out;
    out.data(&report.items, |items| {
        if items.is_empty() {
            out.line("Every criterion is ticked already");
        }
        let rows = items.iter().map(|item| {
            [if item.met { "met" } else { "NOT MET" }, &item.bead, &item.text, &item.evidence]
                .map(one_line)
        });
        out.table([""; 4], rows);
    });
    match report.items.iter().filter(|item| !item.met).count() {
        0 => status::name_next(client).await,
        unmet => {
            Err(Error::failed(format!("{unmet} of {} criteria are not met", report.items.len()))
                .hint(
                    "File what is missing with `maverick bead create --parent EPIC`, and fly again",
                ))
        }
    }
}
