//! Long work that belongs to the daemon: what was asked for, and how it ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Choice;
use crate::plan::{FlightPlan, WorkUnit};
use crate::{BeadId, Error, Oid, TaskName, Usage};

/// Stored when a job starts, so that it can go on after a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    /// Gates the checkout's commit.
    Baseline,
    Plan {
        task: TaskName,
        prd: String,
        /// Keeps the plan that there is, if it was made from the same PRD.
        reuse: bool,
    },
    Refuel(RefuelOrder),
    Fly(FlightOrder),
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
            | Self::PrepareLanding { task, .. } => Some(task),
            Self::Baseline | Self::Fly(_) => None,
        }
    }

    /// Whether a job with this order already does what `other` asks, so that its client can attach.
    pub fn serves(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fly(flying), Self::Fly(asked)) => {
                let plain = FlightOrder {
                    under: asked.under.clone(),
                    parallel: asked.parallel,
                    by: asked.by.clone(),
                    ..FlightOrder::default()
                };
                flying == asked
                    || *asked == plain && (flying.under.is_none() || flying.under == asked.under)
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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlightOrder {
    /// Only this bead and those below it. Everything, if absent.
    pub under: Option<BeadId>,
    pub parallel: Option<usize>,
    pub accept_red: bool,
    pub base: Option<String>,
    /// The flags of `agent run`, for the implementer.
    pub choice: Choice,
    pub instruction: Option<String>,
    /// Who gave the order.
    pub by: String,
}

pub type Ending = Result<Report, Error>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Report {
    Baseline,
    Plan { path: String, plan: FlightPlan },
    Refuel(RefuelReport),
    Flight(FlightReport),
    Landing(Landing),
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
    pub runs: usize,
    pub usage: Usage,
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
