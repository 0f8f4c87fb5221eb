use clap::Args;
use maverick_api::Result;
use maverick_api::v1::ListProjectsRequest;

use crate::client::Client;

/// List the repositories that the daemon knows
#[derive(Args)]
pub(crate) struct Projects;

impl Projects {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let (out, projects) = (
            client.out,
            client.projects().list_projects(ListProjectsRequest {}).await?.into_inner().projects,
        );
        out.data(&projects, |projects| {
            out.table(
                ["PROJECT", "FOLDER"],
                projects.iter().map(|project| [project.name.clone(), project.root.clone()]),
            );
        });
        out.next(if projects.is_empty() {
            "maverick init"
        } else {
            "maverick status --project NAME"
        });
        Ok(())
    }
}
