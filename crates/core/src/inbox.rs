//! What people are asked, and what they decide.

use serde::{Deserialize, Serialize};

use crate::progress::Setback;
use crate::review::Finding;
use crate::{BeadId, Oid, TaskName, text};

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

/// What a person can do with a human bead.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Approve,
    /// Makes a correction bead, which carries the guidance.
    Reject,
    Answer,
    /// Sends the bead on with fresh fix rounds.
    Retry,
    /// Sets named findings aside, on the record.
    Waive,
    /// Closes the bead unmerged.
    Drop,
    Defer,
}

/// A person's answer, bound to the exact content that it was about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub human: BeadId,
    pub verb: Verb,
    /// Guidance, an answer or a reason.
    pub text: String,
    pub waived: Vec<String>,
    pub by: String,
    /// A digest.
    pub content: String,
    /// Made by a flow that the user lets approve itself.
    pub auto: bool,
    /// For an approval, `FLOW/GATE`.
    pub gate: Option<String>,
    /// The correction or follow-up that it made.
    pub made: Option<BeadId>,
}

impl Decision {
    pub fn line(&self) -> String {
        let mut line = match self.auto {
            true => format!("{} was auto-approved", self.human),
            false => format!("{} decided {}: {}", self.by, self.human, self.verb),
        };
        line.extend(self.waived.iter().map(|name| format!(" `{name}`")));
        line.extend(
            Some(text::headline(&self.text, 200))
                .filter(|text| !text.is_empty())
                .map(|text| format!(" ({text})")),
        );
        line.extend(self.made.iter().map(|made| format!(", which made {made}")));
        line
    }
}
