//! One named change: an epic, a branch, and where that branch lands.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{BeadId, Oid, TaskName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub name: TaskName,
    /// The bead at the top of the task. A loose bead is its own.
    pub epic: BeadId,
    /// The branch that the task starts from and lands on.
    pub base: String,
    /// Whether `refuel` made the task.
    #[serde(default)]
    pub refuelled: bool,
    /// The task whose agents' beads must all merge before this one starts from its branch.
    #[serde(default)]
    pub behind: Option<TaskName>,
    /// Tasks whose work this one builds on, and which must land first.
    #[serde(default)]
    pub after: BTreeSet<TaskName>,
    /// Gates that were red before any work, and that a person accepted.
    #[serde(default)]
    pub accepted_red: BTreeSet<String>,
    /// The commit that the base was moved to.
    #[serde(default)]
    pub landed: Option<Oid>,
}

impl Task {
    pub fn new(name: TaskName, epic: BeadId, base: String) -> Self {
        let (after, accepted_red) = (BTreeSet::new(), BTreeSet::new());
        Self { name, epic, base, refuelled: false, behind: None, after, accepted_red, landed: None }
    }

    pub fn branch(&self) -> String {
        self.name.branch()
    }
}
