use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{Error, ErrorKind, ListRunsRequest, Run};

use crate::client::Client;
use crate::commands::status;
use crate::output::{Output, one_line};
use crate::show::{duration, local_time, spend};

/// List a task's runs, or show one with its summary and transcript
#[derive(Args)]
pub(crate) struct Runs {
    /// The task or its epic; needed only when several are open
    task: Option<String>,
    /// Show this run in full
    #[arg(long, value_name = "ID")]
    run: Option<i64>,
    /// How many of the newest; 0 is all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u64,
}

impl Runs {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let limit = if self.run.is_some() { 0 } else { self.limit };
        let request = ListRunsRequest {
            project: client.project(),
            task: self.task.unwrap_or_default(),
            limit,
        };
        let (out, runs) = (client.out, client.agents().list_runs(request).await?.into_inner().runs);
        match self.run {
            None => out.data(&runs, |runs| list(out, runs)),
            Some(id) => {
                let missing = || {
                    Error::new(ErrorKind::NotFound, format!("The task has no run {id}"))
                        .hint("Leave `--run` out to list them")
                };
                out.data(runs.iter().find(|run| run.id == id).ok_or_else(missing)?, |run| {
                    detail(out, run)
                });
            }
        }
        status::name_next(client).await
    }
}

fn list(out: Output, runs: &[Run]) {
    if runs.is_empty() {
        return out.line("No runs yet");
    }
    let rows = runs.iter().map(|run| {
        let (started, cost) = (
            local_time(&run.started_at, "%m-%d %H:%M"),
            spend::cost(&run.usage.unwrap_or_default()),
        );
        [
            &run.id.to_string(),
            &started,
            &run.bead,
            &run.role,
            &run.provider,
            &run.outcome,
            &duration(run.seconds),
            &cost,
        ]
        .map(|cell| one_line(cell))
    });
    out.table(["RUN", "STARTED", "BEAD", "ROLE", "PROVIDER", "OUTCOME", "TIME", "COST"], rows);
}

fn detail(out: Output, run: &Run) {
    let usage = run.usage.unwrap_or_default();
    let agent = [&run.provider, &run.model, &run.effort, &run.permission]
        .into_iter()
        .filter(|part| !part.is_empty());
    let facts = [
        ("Bead", run.bead.clone()),
        ("Agent", agent.cloned().collect::<Vec<_>>().join(", ")),
        ("Outcome", format!("{} after {}", run.outcome, duration(run.seconds))),
        ("Summary", run.summary.clone()),
        ("Files", run.files.join("\n")),
        ("Questions", run.questions.join("\n")),
        ("Warnings", run.warnings.join("\n")),
        ("Tokens", spend::tokens(&usage)),
        ("Cost", spend::cost(&usage)),
    ];
    out.heading(format!("Run {}: {}", run.id, run.role));
    out.table(
        [""; 2],
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.to_owned(), value]),
    );
    out.line(format!("\nTranscript: {}", run.transcript));
}
