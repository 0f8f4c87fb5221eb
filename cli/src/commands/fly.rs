use clap::Args;
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{self, Error, ErrorKind, Event, FlightReport, JobResult};

use super::status;
use crate::client::Client;
use crate::follow::{View, leave_if_paused};
use crate::output::Output;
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
    /// Keep going as new beads appear, until stopped
    #[arg(long)]
    watch: bool,
    /// Return at once, and leave the flight to the daemon
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    /// Show what would fly, and change nothing
    #[arg(long, conflicts_with = "watch")]
    dry_run: bool,
    #[command(flatten)]
    options: FlightOptions,
}

/// The flags of every command that starts a flight.
#[derive(Args, Default)]
pub(crate) struct FlightOptions {
    /// How many agents run at once [default: `parallel.max_agents`, or 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// Start no more than this many beads
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_beads: Option<u64>,
    /// Merge on the gates alone, with no reviewer
    #[arg(long)]
    skip_review: bool,
    /// Fly although a gate is red before any work. No test that passes may then fail
    #[arg(long)]
    pub(super) accept_red: bool,
    /// Take your uncommitted changes along, as a commit of their own on the task's branch
    #[arg(long)]
    pub(super) auto_commit: bool,
    /// The branch that a new task starts from and lands on, instead of the current one
    #[arg(long, value_name = "BRANCH")]
    pub(super) base: Option<String>,
}

impl Fly {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let order = v1::Fly {
            watch: self.watch,
            dry_run: self.dry_run,
            ..self.options.order(self.epic.unwrap_or_default())
        };
        if self.detach { detach(client, order).await } else { fly(client, order).await }
    }
}

impl FlightOptions {
    pub(super) fn order(self, epic: String) -> v1::Fly {
        v1::Fly {
            epic,
            parallel: self.parallel.unwrap_or(0),
            max_beads: self.max_beads.unwrap_or(0),
            skip_review: self.skip_review,
            accept_red: self.accept_red,
            auto_commit: self.auto_commit,
            base: self.base.unwrap_or_default(),
            ..v1::Fly::default()
        }
    }
}

/// Follows a flight until a bead is under way, so that a refusal or a red gate reaches the person
/// who is about to walk away.
struct UntilAirborne(Output);

impl View for UntilAirborne {
    fn event(&mut self, event: &Event) {
        if event.kind == "notice" {
            self.0.note(&event.text);
        }
    }

    fn leave(&self, event: &Event) -> Option<JobResult> {
        leave_if_paused(event)
            .or(["step", "watching"].contains(&event.kind.as_str()).then(JobResult::default))
    }
}

async fn detach(client: &mut Client, order: v1::Fly) -> Result<()> {
    let again = if order.epic.is_empty() {
        String::new()
    } else {
        format!(" --epic {}", show::word(&order.epic))
    };
    let started = client.start_job(Order::Fly(order)).await?;
    if !started.attached {
        let result =
            client.follow(started.job, started.cursor, &mut UntilAirborne(client.out)).await?;
        if result != JobResult::default() {
            return conclude(client, result, show::flight::report).await;
        }
    }
    client.out.data(&started, |started| {
        client.out.line(if started.attached {
            "The flight was already running"
        } else {
            "The flight is running"
        });
    });
    client.out.next(format!("maverick fly{again}"));
    Ok(())
}

/// Follows a flight to its report, and names the next command.
pub(super) async fn fly(client: &mut Client, order: v1::Fly) -> Result<()> {
    let show = if order.dry_run { show::flight::forecast } else { show::flight::report };
    let mut view = Live::new(client.out, order.watch);
    let result = client.run_job_with(Order::Fly(order), &mut view).await?;
    conclude(client, result, show).await
}

async fn conclude(
    client: &Client,
    result: JobResult,
    show: fn(Output, &FlightReport),
) -> Result<()> {
    let out = client.out;
    let report = match result.report {
        Some(Report::Flight(report)) => report,
        _ => return Err(result.error.unwrap_or_else(crate::follow::unexpected_report)),
    };
    // A flight that never got going has only its error to tell a person.
    let has_news = result.error.is_none() || show::flight::did_anything(&report);
    out.data(&report, |report| {
        if has_news {
            show(out, report)
        }
    });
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
