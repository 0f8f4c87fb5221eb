//! The append-only record of what happened. Reports and live views are readings of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::inbox::Decision;
use crate::job::Ending;
use crate::progress::Setback;
use crate::review::Review;
use crate::{BeadId, JobId, Oid, Permission, Role, RunId, TaskName, Usage, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The entry's place in the ledger, and a cursor for reading on.
    pub seq: i64,
    pub at: Timestamp,
    pub subject: Subject,
    pub event: Event,
}

/// What an entry belongs to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subject {
    pub job: Option<JobId>,
    pub task: Option<TaskName>,
    pub bead: Option<BeadId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    Notice {
        text: String,
    },
    /// A person made or changed a bead.
    Changed {
        by: String,
        what: String,
    },
    /// How many of a flight's beads have merged.
    Tally {
        merged: usize,
        total: usize,
    },
    /// A bead entered a step of its way.
    Step {
        step: String,
        round: u32,
        title: String,
    },
    /// The run's id is this entry's place in the ledger.
    RunStarted(RunStart),
    RunEnded(RunEnd),
    Checkpoint {
        commit: Oid,
        round: u32,
    },
    Verdict {
        gate: String,
        tree: Oid,
        passed: bool,
        seconds: f64,
    },
    Reviewed {
        commit: Oid,
        review: Review,
    },
    SentBack {
        setback: Setback,
    },
    Merged {
        commit: Option<Oid>,
        verified: bool,
    },
    /// A bead left the flight unfinished, with its work on its checkpoint.
    Parked {
        reason: String,
    },
    /// Work waits for a provider or for disk space, and goes on by itself once that is there.
    Paused {
        text: String,
        needs_person: bool,
    },
    /// A flight has nothing to do, and waits for more beads.
    Watching,
    Decided(Decision),
    /// A human bead was made.
    Asked {
        human: BeadId,
        ask: String,
        title: String,
    },
    /// A person accepted gates that were red before any work.
    AcceptedRed {
        gates: Vec<String>,
        by: String,
    },
    Landed {
        base: String,
        commit: Oid,
        by: String,
    },
    JobEnded {
        ending: Ending,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunStart {
    pub role: Role,
    pub provider: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission: Permission,
    /// Relative to the checkout.
    pub transcript: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEnd {
    pub run: RunId,
    pub role: Role,
    pub provider: String,
    /// The model that the agent took.
    pub model: Option<String>,
    pub outcome: RunOutcome,
    /// The agent's account, or why there is none.
    pub summary: String,
    pub seconds: f64,
    pub usage: Usage,
    pub files: Vec<String>,
    pub questions: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RunOutcome {
    Submitted,
    /// The agent turned to a person.
    Asked,
    Failed,
    ProviderTrouble,
    Stopped,
}

impl Event {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The event as one line for a person.
    pub fn line(&self) -> String {
        match self {
            Self::Notice { text } => text.clone(),
            Self::Changed { by, what } => format!("{by} {what}"),
            Self::Tally { merged, total } => format!("{merged} of {total} merged"),
            Self::Step { step, title, .. } if step == "implement" => format!("implement: {title}"),
            Self::Step { step, round, .. } if step == "fix" && *round > 0 => {
                format!("fix, round {round} of {}", crate::progress::FIX_ROUNDS)
            }
            Self::Step { step, .. } => step.clone(),
            Self::RunStarted(run) => {
                let model =
                    run.model.as_ref().map(|model| format!(", {model}")).unwrap_or_default();
                format!("{} started ({}{model}, {})", run.role, run.provider, run.permission)
            }
            Self::RunEnded(run) => {
                let line = format!("{} {} after {:.1} s", run.role, run.outcome, run.seconds);
                match text::headline(&run.summary, 160) {
                    summary if summary.is_empty() => line,
                    summary => format!("{line}: {summary}"),
                }
            }
            Self::Checkpoint { commit, .. } => format!("checkpoint {}", commit.short()),
            Self::Verdict { gate, passed, seconds, .. } => {
                format!("{gate} {} in {seconds:.1} s", if *passed { "passed" } else { "failed" })
            }
            Self::Reviewed { review, .. } => {
                let verdict = if review.objections().is_empty() { "approved" } else { "rejected" };
                format!("review {verdict}, {}", text::count(review.findings.len(), "finding"))
            }
            Self::SentBack { setback } => format!("sent back: {}", setback.summary()),
            Self::Merged { commit, verified } => {
                let note = if *verified { "" } else { " (unverified)" };
                match commit {
                    Some(commit) => format!("merged as {}{note}", commit.short()),
                    None => format!("closed with no change needed{note}"),
                }
            }
            Self::Paused { text, .. } => format!("paused: {text}"),
            Self::Watching => "waiting for more beads".to_owned(),
            Self::Decided(decision) => decision.line(),
            Self::Parked { reason } => format!("set aside: {reason}"),
            Self::Asked { human, ask, title } => format!("{ask} {human} waits for you: {title}"),
            Self::AcceptedRed { gates, by } => format!("{by} accepted red {}", text::quoted(gates)),
            Self::Landed { base, commit, by } => {
                format!("{by} landed {} on `{base}`", commit.short())
            }
            Self::JobEnded { ending: Ok(_) } => "finished".to_owned(),
            Self::JobEnded { ending: Err(error) } => format!("ended: {}", error.message),
        }
    }
}
