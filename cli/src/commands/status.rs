use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{GetStatusRequest, GetStatusResponse};

use crate::client::Client;
use crate::output::Output;
use crate::show::{beads, count, local_time, spend};

/// Show the tasks, what is in flight, and what to do next
#[derive(Args)]
pub(crate) struct Status;

impl Status {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let status = fetch(client).await?;
        client.out.data(&status, |status| show(client.out, status));
        client.out.next(&status.next);
        Ok(())
    }
}

pub(super) async fn fetch(client: &Client) -> Result<GetStatusResponse> {
    Ok(client
        .projects()
        .get_status(GetStatusRequest { project: client.project() })
        .await?
        .into_inner())
}

/// Ends a command by naming whatever moves the project on.
pub(super) async fn name_next(client: &Client) -> Result<()> {
    client.out.next(fetch(client).await?.next);
    Ok(())
}

fn show(out: Output, status: &GetStatusResponse) {
    let project = status.project.clone().unwrap_or_default();
    out.heading(format!("{} ({})", project.name, project.root));
    if status.tasks.is_empty() {
        out.line("No tasks yet");
    } else {
        let rows = status.tasks.iter().map(|task| {
            let beads = if task.epic.is_empty() {
                String::new()
            } else {
                format!("{}/{}", task.closed, task.total)
            };
            [task.name.clone(), task.stage.clone(), beads, task.epic.clone(), task.base.clone()]
        });
        out.table(["TASK", "STAGE", "BEADS", "EPIC", "BASE"], rows);
    }
    if !status.flying.is_empty() {
        out.line("");
        beads::by_state(out, &status.flying);
    }
    if !status.jobs.is_empty() {
        let kinds: Vec<_> = status.jobs.iter().map(|job| job.kind.as_str()).collect();
        out.line(format!("\nRunning: {}", kinds.join(", ")));
    }
    for trouble in &status.trouble {
        out.line(format!("\nNote: {trouble}"));
    }
    for parked in &status.parked {
        let until = local_time(&parked.until, "%H:%M");
        out.line(format!(
            "\n`{}` {}, and is parked until {until}: {}",
            parked.provider, parked.reason, parked.words
        ));
    }
    status.today.iter().for_each(|today| spend::breakdown(out, "TODAY", today));
    if status.inbox > 0 {
        out.line(format!("\nWaiting for you: {}", count(status.inbox, "bead")));
    }
}
