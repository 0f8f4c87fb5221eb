use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{GetBeadRequest, GetBeadResponse};

use crate::client::Client;
use crate::show::story::{self, Story};

/// Show beads, with all that has happened to them
#[derive(Args)]
pub(super) struct Show {
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

impl Show {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let mut stories = Vec::new();
        for id in self.ids {
            stories.push(fetch(client, id).await?);
        }
        client.out.data(&stories, |stories| {
            for (index, found) in stories.iter().enumerate() {
                if index > 0 {
                    client.out.line("");
                }
                story::tell(client.out, found);
            }
        });
        Ok(())
    }
}

pub(super) async fn fetch(client: &Client, id: String) -> Result<Story> {
    let request = GetBeadRequest { project: client.project(), id };
    let GetBeadResponse { bead, dependents, more_dependents, story, checklist } =
        client.beads().get_bead(request).await?.into_inner();
    Ok(Story { bead: bead.unwrap_or_default(), dependents, more_dependents, story, checklist })
}
