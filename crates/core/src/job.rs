//! Long work that belongs to the daemon: what was asked for, and how it ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Choice;
use crate::plan::{FlightPlan, WorkUnit};
use crate::spend::Breakdown;
use crate::{BeadId, Error, Oid, TaskName};

/// Stored when a job starts, so that it can go on after a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    /// Gates the checkout's commit.
    Baseline {
        /// With the uncommitted changes.
        #[serde(default)]
        auto_commit: bool,
    },
    /// Frees the disk that idle workspaces, caches and sessions take.
    Clean,
    /// Gives back all idle workspaces but one.
    CoolDown,
    Plan {
        task: TaskName,
        prd: String,
        /// Keeps the plan that there is, if it was made from the same PRD.
        reuse: bool,
        #[serde(default)]
        auto_commit: bool,
    },
    Refuel(RefuelOrder),
    Fly(FlightOrder),
    /// Checks the open items of beads' checklists.
    Verify {
        under: BeadId,
        choice: Choice,
    },
    Flow(FlowOrder),
    /// Starts each trusted provider to see what it offers.
    Survey(SurveyOrder),
    /// Makes the commit that landing would move the base to, and gates it.
    PrepareLanding {
        task: TaskName,
        base: Option<String>,
    },
}

impl Order {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn task(&self) -> Option<&TaskName> {
        match self {
            Self::Plan { task, .. }
            | Self::Refuel(RefuelOrder { task, .. })
            | Self::Flow(FlowOrder { task, .. })
            | Self::PrepareLanding { task, .. } => Some(task),
            Self::Baseline { .. }
            | Self::Clean
            | Self::CoolDown
            | Self::Fly(_)
            | Self::Verify { .. }
            | Self::Survey(_) => None,
        }
    }

    /// Whether the work starts from the checkout's files as they are, committed or not.
    pub fn takes_uncommitted(&self) -> bool {
        match self {
            Self::Baseline { auto_commit }
            | Self::Plan { auto_commit, .. }
            | Self::Refuel(RefuelOrder { auto_commit, .. })
            | Self::Fly(FlightOrder { auto_commit, .. }) => *auto_commit,
            _ => false,
        }
    }

    /// Whether a job with this order already does what `other` asks, so that its client can attach.
    pub fn serves(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fly(flying), Self::Fly(asked)) => {
                let FlightOrder { under, parallel, watch, by, .. } = asked.clone();
                let is_plain =
                    *asked == FlightOrder { under, parallel, watch, by, ..FlightOrder::default() };
                let lasts = (flying.watch || !asked.watch) && !flying.dry_run;
                flying == asked || is_plain && lasts && flying.under == asked.under
            }
            _ => self == other,
        }
    }

    /// The task that both orders would write to.
    pub fn contends(&self, other: &Self) -> Option<&TaskName> {
        self.task().filter(|task| other.task() == Some(task))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefuelOrder {
    pub task: TaskName,
    pub base: Option<String>,
    /// Works out the units, and creates no bead.
    pub dry_run: bool,
    /// Starts behind the newest task that has not landed.
    pub chain: bool,
    #[serde(default)]
    pub auto_commit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlightOrder {
    /// Only this bead and those below it. Everything, if absent.
    pub under: Option<BeadId>,
    pub parallel: Option<usize>,
    pub accept_red: bool,
    /// Takes the checkout's uncommitted changes along.
    pub auto_commit: bool,
    pub base: Option<String>,
    /// The flags of `agent run`, for the implementer.
    pub choice: Choice,
    pub instruction: Option<String>,
    /// Waits for more beads instead of ending.
    pub watch: bool,
    pub max_beads: Option<usize>,
    pub skip_review: bool,
    /// Says what would fly, and changes nothing.
    pub dry_run: bool,
    /// Writes `LOOP-ESCALATION.md` if it stops for a person.
    pub looping: bool,
    /// Its work is to mend a red branch, so that is no reason not to start.
    pub mending: bool,
    /// Who gave the order.
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowOrder {
    pub flow: String,
    pub task: TaskName,
    /// Has an agent mend what fails, with these flags.
    pub agent: Option<Choice>,
    pub by: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurveyOrder {
    /// Sends each provider one real prompt.
    pub prompt: bool,
    /// Spreads the stages over the providers, unless the settings already choose.
    pub assign: bool,
}

pub type Ending = Result<Report, Error>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Report {
    Baseline,
    Cleaned,
    Plan { path: String, plan: FlightPlan },
    Refuel(RefuelReport),
    Flight(FlightReport),
    Landing(Landing),
    Checklists { items: Vec<CheckedItem> },
    Flow(FlowReport),
    Survey { providers: Vec<Surveyed>, assigned: bool },
}

/// One acceptance criterion, as a verifier found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedItem {
    pub bead: BeadId,
    pub text: String,
    pub met: bool,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowReport {
    pub flow: String,
    pub task: TaskName,
    pub gates: Vec<GateReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateReport {
    pub gate: String,
    pub state: GateState,
    /// A failure's output, who approved, or the human bead that waits.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GateState {
    Passed,
    Failed,
    /// Red as it was before any work, which a person accepted.
    Accepted,
    Approved,
    AutoApproved,
    Rejected,
    Waiting,
    /// Nobody is asked while a command fails.
    NotAsked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surveyed {
    pub provider: String,
    pub models: Vec<String>,
    pub efforts: Vec<String>,
    /// Why it does not work.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RefuelReport {
    pub task: TaskName,
    /// Absent after a dry run.
    pub epic: Option<BeadId>,
    pub units: Vec<WorkUnit>,
    /// By unit.
    pub beads: BTreeMap<String, BeadId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FlightReport {
    /// The beads that this flight merged.
    pub merged: Vec<MergedBead>,
    /// Human beads that wait.
    pub actions: Vec<Brief>,
    /// Agents' beads that could not fly, each with the reason.
    pub left: Vec<Brief>,
    /// Tasks with nothing left to do but land.
    pub landable: Vec<TaskName>,
    pub spend: Breakdown,
    pub seconds: f64,
    /// What ended the flight early, or kept a bead from flying.
    pub error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergedBead {
    pub id: BeadId,
    pub title: String,
    pub commit: Option<Oid>,
    pub verified: bool,
}

/// A bead, and one remark on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub id: BeadId,
    pub title: String,
    pub remark: String,
}

/// What landing a task would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub task: TaskName,
    pub base: String,
    /// Where the base would be moved to.
    pub commit: Oid,
    /// Short ids and subjects, oldest first.
    pub commits: Vec<String>,
    /// Git's summary of the changed files.
    pub stat: String,
    /// Whether a command checked `commit`, and none failed.
    pub verified: bool,
}
