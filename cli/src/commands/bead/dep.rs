use clap::Subcommand;
use maverick_api::Result;
use maverick_api::v1::{BeadEdit, Dependency};

use crate::client::Client;
use crate::show::story;

/// Say what a bead depends on
#[derive(Subcommand)]
pub(super) enum Dep {
    /// Make the first bead depend on the second
    Add {
        id: String,
        depends_on: String,
        /// Such as blocks, parent-child, waits-for, related or discovered-from
        #[arg(long = "type", short = 't', value_name = "TYPE", default_value = "blocks")]
        kind: String,
    },
    /// End the first bead's dependency on the second
    #[command(alias = "rm")]
    Remove { id: String, depends_on: String },
    /// List the edges from and to a bead
    List { id: String },
}

impl Dep {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let none = BeadEdit::default();
        let (id, edit) = match self {
            Self::Add { id, depends_on, kind } => {
                (id, BeadEdit { add_dependencies: vec![edge(&kind, &depends_on)], ..none })
            }
            Self::Remove { id, depends_on } => {
                (id, BeadEdit { remove_dependencies: vec![depends_on], ..none })
            }
            Self::List { id } => {
                let found = super::show::fetch(client, id).await?;
                let edges = [&found.bead.dependencies[..], &found.dependents].concat();
                client.out.data(&edges, |_| story::edges(client.out, &found));
                return Ok(());
            }
        };
        super::change(client, vec![id], edit, "Updated").await
    }
}

pub(super) fn edge(kind: &str, target: &str) -> Dependency {
    Dependency { r#type: kind.to_owned(), depends_on_id: target.to_owned(), ..Default::default() }
}
