use clap::Subcommand;
use maverick_api::Result;
use maverick_api::v1::{Error, ErrorKind, Fly};

use super::agent::ChoiceFlags;
use super::fly::{self, FlightOptions};
use super::review::{self, Said};
use super::status;
use crate::client::Client;

/// Fly one task until it is done or needs you
#[derive(Subcommand)]
pub(crate) enum Loop {
    /// Fly one task. If it stops for a person, its folder gets `LOOP-ESCALATION.md`
    Run {
        /// The task or its epic; needed only when several are open
        task: Option<String>,
        /// Send the beads that wait for you on, and fly again
        #[arg(long)]
        resume: bool,
        /// Your answer, or your guidance
        #[arg(long, value_name = "TEXT", requires = "resume", allow_hyphen_values = true)]
        note: Option<String>,
        #[command(flatten)]
        choice: ChoiceFlags,
        #[command(flatten)]
        options: FlightOptions,
    },
}

impl Loop {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let Self::Run { task, resume, note, choice, options } = self;
        let task = task.unwrap_or_default();
        if resume {
            answer(client, task.clone(), &note.unwrap_or_default()).await?;
        }
        fly::fly(client, Fly { looping: true, choice: Some(choice.into()), ..options.order(task) })
            .await
    }
}

/// Answers whatever holds up a bead of the task. What holds up nothing is left for `review`.
async fn answer(client: &Client, task: String, note: &str) -> Result<()> {
    if task.is_empty()
        && status::fetch(client)
            .await?
            .tasks
            .iter()
            .filter(|task| !["planned", "landed"].contains(&task.stage.as_str()))
            .count()
            > 1
    {
        return Err(Error::new(ErrorKind::Usage, "More than one task is open")
            .hint("Name the one to resume"));
    }
    for bead in review::inbox(client, task).await? {
        let case = review::fetch(client, &bead.id).await?;
        if let Some(verb) =
            case.verbs.iter().find(|verb| ["answer", "retry"].contains(&verb.as_str()))
        {
            let said = Said { verb: verb.clone(), text: note.to_owned(), waive: Vec::new() };
            client.out.note(review::decide(client, &case, said).await?.text);
        }
    }
    Ok(())
}
