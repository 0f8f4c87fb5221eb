use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{BeadEdit, CreateBeadRequest, Dependency};

use super::fields::Fields;
use crate::client::Client;
use crate::output::one_line;

/// Add a bead to the queue
#[derive(Args)]
pub(super) struct Create {
    /// What it is, in one line
    #[arg(required_unless_present = "title_flag")]
    title: Option<String>,
    #[arg(long = "title", hide = true, conflicts_with = "title")]
    title_flag: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Labels, with commas between them
    #[arg(long, short, alias = "label", value_delimiter = ',')]
    labels: Vec<String>,
    /// What it depends on, with commas between: ID, or TYPE:ID such as discovered-from:ID
    #[arg(long, value_delimiter = ',')]
    deps: Vec<String>,
    /// Its id, instead of a new one
    #[arg(long)]
    id: Option<String>,
    /// Print only the id
    #[arg(long)]
    silent: bool,
}

impl Create {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let edit = BeadEdit {
            title: self.title.or(self.title_flag),
            add_labels: self.labels,
            add_dependencies: self.deps.iter().filter_map(|text| dependency(text.trim())).collect(),
            ..self.fields.into_edit()?
        };
        let (project, caller, id) =
            (client.project(), client.caller(), self.id.unwrap_or_default());
        let request = CreateBeadRequest { project, caller, id, edit: Some(edit) };
        let bead = client.beads().create_bead(request).await?.into_inner().bead.unwrap_or_default();
        client.out.data(&bead, |bead| match self.silent {
            true => client.out.line(&bead.id),
            false => client.out.line(one_line(&format!("Created {}: {}", bead.id, bead.title))),
        });
        Ok(())
    }
}

fn dependency(text: &str) -> Option<Dependency> {
    let typed = text.split_once(':').filter(|(kind, _)| *kind != "external");
    let (kind, id) = typed.unwrap_or(("blocks", text));
    (!text.is_empty()).then(|| super::dep::edge(kind, id))
}
