//! What people are asked, and what they decide.

use serde::{Deserialize, Serialize};

use crate::progress::Setback;
use crate::review::Finding;
use crate::{BeadId, Oid, TaskName};

/// The question on a human bead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub task: TaskName,
    /// The bead that it is about.
    pub about: Option<BeadId>,
    /// The change that it is about.
    pub change: Option<Change>,
    #[serde(flatten)]
    pub kind: AskKind,
}

/// The difference between two commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub from: Oid,
    pub to: Oid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AskKind {
    /// The fix rounds ran out. The bead waits.
    Escalation { setback: Setback },
    /// Work went on, over a reviewer's objections or on an agent's own guess.
    Assumption { findings: Vec<Finding> },
    /// An agent cannot go on without an answer. The bead waits.
    Question,
    /// An agent thinks that a check is wrong. The bead waits.
    Dispute { check: String },
    /// An agent noticed work outside its bead.
    FollowUp { title: String },
    /// A flow's gate that only a person can pass, for the content with this digest.
    Approval { flow: String, gate: String, content: String },
}

impl AskKind {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether the bead that it is about waits for the answer.
    pub fn holds_up(&self) -> bool {
        matches!(self, Self::Escalation { .. } | Self::Question | Self::Dispute { .. })
    }
}
