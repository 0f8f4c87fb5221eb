//! A flight plan and the work units that it breaks into.

mod blocks;
mod criteria;
mod document;
mod flight_plan;
mod front_matter;
mod graph;
mod literals;
#[cfg(test)]
mod tests;
mod work_unit;
mod write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::criteria::number_criteria;
pub use self::graph::{check_outline, critical_path, waves};
use crate::scope::FileScope;

/// What a task must achieve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FlightPlan {
    pub name: String,
    pub objective: String,
    pub criteria: Vec<Criterion>,
    pub in_scope: Vec<String>,
    pub out_of_scope: Vec<String>,
    pub boundaries: Vec<String>,
    pub context: String,
    pub constraints: Vec<String>,
    /// Notes, and every other section that a person added, as Markdown.
    pub notes: String,
    pub depends_on_plans: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    /// The PRD's own id, or `SC-001` and so on by position.
    pub id: String,
    pub text: String,
}

/// One bead's worth of a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkUnit {
    pub id: String,
    pub task: String,
    /// Ids of other units.
    pub depends_on: Vec<String>,
    pub complexity: Option<String>,
    pub labels: Vec<String>,
    pub file_scope: FileScope,
    pub instructions: String,
    pub acceptance_criteria: Vec<AcceptanceCriterion>,
    /// Lines for the shell.
    pub verification: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AcceptanceCriterion {
    /// One observable outcome.
    pub text: String,
    /// The id of the plan's success criterion that this serves, such as `SC-001`.
    #[serde(default)]
    pub trace_ref: Option<String>,
}

impl AcceptanceCriterion {
    /// The ids in `trace_ref`, which may list several with commas between.
    pub fn serves(&self) -> impl Iterator<Item = &str> {
        let ids = self.trace_ref.iter().flat_map(|ids| ids.split(','));
        ids.map(str::trim).filter(|id| !id.is_empty())
    }
}
