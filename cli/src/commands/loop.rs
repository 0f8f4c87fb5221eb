use clap::Subcommand;
use maverick_api::Result;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{Error, Fly};

use super::agent::ChoiceFlags;
use super::fly::{self, FlightOptions};
use super::review::{self, Said};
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
        let order = Fly {
            looping: true,
            choice: Some(choice.into()),
            ..options.order(task.unwrap_or_default())
        };
        if resume {
            // A flight that would be refused must not use up the answer.
            client.run_job(Order::Fly(Fly { dry_run: true, ..order.clone() })).await?;
            answer(client, order.epic.clone(), &note.unwrap_or_default()).await?;
        }
        fly::fly(client, order).await
    }
}

/// Answers whatever holds up a bead of the task. What holds up nothing is left for `review`.
async fn answer(client: &Client, task: String, note: &str) -> Result<()> {
    let mut answered = false;
    for bead in review::inbox(client, task).await? {
        let case = review::fetch(client, &bead.id).await?;
        if let Some(verb) =
            case.verbs.iter().find(|verb| ["answer", "retry"].contains(&verb.as_str()))
        {
            let said = Said { verb: verb.clone(), text: note.to_owned(), waive: Vec::new() };
            answered = true;
            client.out.note(review::decide(client, &case, said).await?.text);
        }
    }
    if !answered && !note.is_empty() {
        return Err(Error::failed("No bead of the task waits for an answer, so the note would reach nobody")
            .hint("Leave `--resume` out, and use `--instruction` of `maverick agent run`, or `maverick steer`"));
    }
    Ok(())
}
