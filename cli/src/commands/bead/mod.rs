mod close;
mod comment;
mod create;
mod dep;
mod export;
mod fields;
pub(super) mod import;
mod label;
mod list;
mod show;
mod update;
mod when;

use clap::{Args, Subcommand};
use maverick_api::Result;
use maverick_api::v1::{BeadEdit, UpdateBeadsRequest};

use crate::client::Client;
use crate::output::one_line;

/// Make, find and change beads, as with `bd`
#[derive(Args)]
pub(crate) struct Bead {
    #[command(subcommand)]
    command: Box<Command>,
    /// The name to claim, comment and be recorded under, instead of your user's
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "MAVERICK_ACTOR",
        hide_env_values = true
    )]
    actor: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    #[command(alias = "new")]
    Create(create::Create),
    Show(show::Show),
    List(list::List),
    Ready(list::Ready),
    Blocked(list::Blocked),
    Search(list::Search),
    Update(update::Update),
    Close(close::Close),
    Reopen(close::Reopen),
    Comment(comment::Comment),
    #[command(subcommand)]
    Label(label::Label),
    #[command(subcommand)]
    Dep(dep::Dep),
    Import(import::Import),
    Export(export::Export),
}

impl Bead {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        if let Some(actor) = self.actor {
            client.actor = actor;
        }
        match *self.command {
            Command::Create(command) => command.run(client).await,
            Command::Show(command) => command.run(client).await,
            Command::List(command) => command.run(client).await,
            Command::Ready(command) => command.run(client).await,
            Command::Blocked(command) => command.run(client).await,
            Command::Search(command) => command.run(client).await,
            Command::Update(command) => command.run(client).await,
            Command::Close(command) => command.run(client).await,
            Command::Reopen(command) => command.run(client).await,
            Command::Comment(command) => command.run(client).await,
            Command::Label(command) => command.run(client).await,
            Command::Dep(command) => command.run(client).await,
            Command::Import(command) => command.run(client).await,
            Command::Export(command) => command.run(client).await,
        }
    }
}

/// Makes one change to all the beads, and reports each after `verb`.
async fn change(client: &Client, ids: Vec<String>, edit: BeadEdit, verb: &str) -> Result<()> {
    let (project, caller) = (client.project(), client.caller());
    let request = UpdateBeadsRequest { project, caller, ids, edit: Some(edit) };
    let beads = client.beads().update_beads(request).await?.into_inner().beads;
    client.out.data(&beads, |beads| {
        for bead in beads {
            client.out.line(one_line(&format!("{verb} {}: {}", bead.id, bead.title)));
        }
    });
    Ok(())
}
