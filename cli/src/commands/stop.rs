use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{Event, StopRequest, StopRunRequest};

use super::status;
use crate::client::Client;
use crate::follow::View;
use crate::show::count;

/// Save the work in progress, and stop the project's flights and planning
#[derive(Args)]
pub(crate) struct Stop {
    /// Stop only this run, named by its id or its bead's
    run: Option<String>,
}

struct Quiet;

impl View for Quiet {
    fn event(&mut self, _: &Event) {}
}

impl Stop {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        if let Some(run) = self.run {
            client.agents().stop_run(StopRunRequest { project: client.project(), run }).await?;
            client.out.note("The run is stopping. Its work is kept, and the next `maverick fly` goes on from it");
            return status::name_next(client).await;
        }
        let jobs = client
            .work()
            .stop(StopRequest { project: client.project(), job: 0 })
            .await?
            .into_inner()
            .jobs;
        for job in &jobs {
            client.follow(*job, i64::MAX, &mut Quiet).await?;
        }
        client.out.note(match jobs.len() {
            0 => "Nothing is running".to_owned(),
            stopped => format!("Stopped {}. The work is saved", count(stopped, "job")),
        });
        status::name_next(client).await
    }
}
