use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{Event, StopRequest};

use super::status;
use crate::client::Client;
use crate::follow::View;
use crate::show::count;

/// Save the work in progress, and stop the project's flights and planning
#[derive(Args)]
pub(crate) struct Stop;

struct Quiet;

impl View for Quiet {
    fn event(&mut self, _: &Event) {}
}

impl Stop {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let jobs = client
            .work()
            .stop(StopRequest { project: client.project(), job: 0 })
            .await?
            .into_inner()
            .jobs;
        for job in &jobs {
            client.follow(*job, &mut Quiet).await?;
        }
        client.out.note(match jobs.len() {
            0 => "Nothing is running".to_owned(),
            stopped => format!("Stopped {}. The work is saved", count(stopped, "job")),
        });
        status::name_next(client).await
    }
}
