use clap::Args;
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{self, Error, ErrorKind};

use super::status;
use crate::client::Client;
use crate::show::{self, live::Live};

/// Build the ready beads, side by side: implement, check, review and merge each
///
/// The flight belongs to the daemon, and your checkout is not touched. Closing the terminal does
/// not end it, and a second `fly` attaches. Ctrl-C saves the work and stops.
#[derive(Args)]
pub(crate) struct Fly {
    /// Only this task or epic
    #[arg(long, value_name = "TASK")]
    epic: Option<String>,
    #[command(flatten)]
    options: FlightOptions,
}

/// The flags of every command that starts a flight.
#[derive(Args, Default)]
pub(super) struct FlightOptions {
    /// How many agents run at once [default: `parallel.max_agents`, or 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// Fly although a gate is red before any work. No test that passes may then fail
    #[arg(long)]
    pub(super) accept_red: bool,
    /// The branch that a new task starts from and lands on, instead of the current one
    #[arg(long, value_name = "BRANCH")]
    pub(super) base: Option<String>,
}

impl Fly {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        fly(client, self.options.order(self.epic.unwrap_or_default())).await
    }
}

impl FlightOptions {
    pub(super) fn order(self, epic: String) -> v1::Fly {
        let Self { parallel, accept_red, base } = self;
        v1::Fly {
            epic,
            parallel: parallel.unwrap_or(0),
            accept_red,
            base: base.unwrap_or_default(),
            ..v1::Fly::default()
        }
    }
}

/// Follows a flight to its report, and names the next command.
pub(super) async fn fly(client: &mut Client, order: v1::Fly) -> Result<()> {
    let result = client.run_job_with(Order::Fly(order), &mut Live::new(client.out)).await?;
    let report = match result.report {
        Some(Report::Flight(report)) => report,
        _ => return Err(result.error.unwrap_or_else(crate::follow::unexpected_report)),
    };
    // A flight that never got going has only its error to tell.
    if result.error.is_none() || report.runs > 0 || !report.merged.is_empty() {
        client.out.data(&report, |report| show::flight::report(client.out, report));
    }
    match (result.error, report.landable.first()) {
        (Some(error), _) if error.kind() == ErrorKind::Interrupted => {
            Err(error.hint("The work is saved. `maverick fly` goes on from here"))
        }
        (Some(error), _) => Err(error),
        (None, _) if !report.actions.is_empty() => Err(Error::new(ErrorKind::Waiting, "")),
        (None, Some(task)) => {
            client.out.next(format!("maverick land {task}"));
            Ok(())
        }
        (None, None) => status::name_next(client).await,
    }
}
