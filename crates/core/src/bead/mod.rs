//! A node of the work graph. Its JSON is bd's, so one type serves storage, import and export.

pub mod deadlock;
mod edit;
pub mod jsonl;
mod time;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::edit::Edit;
pub use self::time::Time;
use crate::inbox::Ask;
use crate::plan::{AcceptanceCriterion, WorkUnit};
use crate::scope::FileScope;
use crate::{BeadId, Error, Result, text};

/// The statuses that Maverick gives a meaning to. Any other is kept as it is.
pub mod status {
    pub const OPEN: &str = "open";
    pub const IN_PROGRESS: &str = "in_progress";
    pub const DEFERRED: &str = "deferred";
    pub const CLOSED: &str = "closed";
    pub const PINNED: &str = "pinned";
    /// Those that a person can set.
    pub const ALL: &[&str] = &[OPEN, IN_PROGRESS, "blocked", DEFERRED, CLOSED, PINNED, "hooked"];
}

/// The edge types that Maverick makes. Any other is kept as it is.
pub mod edge {
    pub const BLOCKS: &str = "blocks";
    /// From the child to the parent.
    pub const PARENT: &str = "parent-child";
    pub const DISCOVERED_FROM: &str = "discovered-from";
    pub const WAITS_FOR: &str = "waits-for";
    /// The types that can hold a bead up.
    pub const BLOCKING: &[&str] = &[BLOCKS, "conditional-blocks", WAITS_FOR];
    /// Those that a person can add.
    pub const ALL: &[&str] = &[
        BLOCKS,
        PARENT,
        "conditional-blocks",
        WAITS_FOR,
        DISCOVERED_FROM,
        "related",
        "relates-to",
        "tracks",
        "caused-by",
        "validates",
        "supersedes",
        "duplicates",
    ];
}

/// The assignee of the beads that make up the inbox.
pub const HUMAN: &str = "human";
pub const EPIC: &str = "epic";

/// The most bytes of JSON in one bead.
pub const MAX_BEAD: usize = 8 << 20;
const MAX_ID: usize = 255;

/// An id is any short text on one line.
pub fn check_id(id: &BeadId) -> Result<()> {
    let id = id.as_str();
    if id.trim().is_empty() || id.len() > MAX_ID || id.contains(char::is_control) {
        return Err(Error::usage(format!("`{}` cannot be a bead's id", text::headline(id, 60)))
            .hint(format!("Use up to {MAX_ID} bytes of text on one line")));
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bead {
    pub id: BeadId,
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub design: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub acceptance_criteria: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notes: String,
    pub status: String,
    /// From 0, the highest, to 4.
    pub priority: u8,
    pub issue_type: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub assignee: String,
    pub created_at: Time,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub created_by: String,
    pub updated_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Time>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub close_reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defer_until: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ephemeral: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Edge>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<Comment>,
    #[serde(default, rename = "maverick_work", skip_serializing_if = "Work::is_empty")]
    pub work: Work,
    /// What a person is asked, on a human bead that Maverick made.
    #[serde(default, rename = "maverick_ask", skip_serializing_if = "Option::is_none")]
    pub ask: Option<Ask>,
    /// Every field that Maverick gives no meaning to.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// Stored on the bead that depends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub issue_id: BeadId,
    pub depends_on_id: BeadId,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    #[serde(default)]
    pub author: String,
    #[serde(default)]
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Time>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Comment {
    /// bd may drop the fraction of a second.
    fn identity(&self) -> (&str, Option<i64>, &str) {
        (&self.author, self.created_at.as_ref().map(|time| time.instant().as_second()), &self.text)
    }
}

/// What an agent and the gates need beyond a bead's prose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The work unit that the bead came from.
    pub unit: Option<String>,
    pub complexity: Option<String>,
    pub file_scope: FileScope,
    pub criteria: Vec<AcceptanceCriterion>,
    /// Lines for the shell.
    pub verification: Vec<String>,
    /// The unmerged bead that this one takes over, and closes when it merges.
    pub takes_over: Option<BeadId>,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

const MAX_TITLE: usize = 200;

impl Bead {
    /// An open task of middling priority.
    pub fn new(id: BeadId, title: &str, now: Timestamp) -> Self {
        Self {
            id,
            title: title.to_owned(),
            description: String::new(),
            design: String::new(),
            acceptance_criteria: String::new(),
            notes: String::new(),
            status: status::OPEN.to_owned(),
            priority: 2,
            issue_type: "task".to_owned(),
            assignee: String::new(),
            created_at: now.into(),
            created_by: String::new(),
            updated_at: now.into(),
            closed_at: None,
            close_reason: String::new(),
            defer_until: None,
            pinned: false,
            ephemeral: false,
            labels: Vec::new(),
            dependencies: Vec::new(),
            comments: Vec::new(),
            work: Work::default(),
            ask: None,
            other: Map::new(),
        }
    }

    /// A bead whose title is the start of some longer text.
    pub fn headed(id: BeadId, text: &str, now: Timestamp) -> Self {
        Self::new(id, &text::headline(text, MAX_TITLE), now)
    }

    pub fn from_unit(id: BeadId, unit: &WorkUnit, now: Timestamp) -> Self {
        let mut bead = Self::headed(id, &unit.task, now);
        bead.description = if bead.title == unit.task.trim() {
            unit.instructions.clone()
        } else {
            format!("{}\n\n{}", unit.task.trim(), unit.instructions)
        };
        let lines =
            unit.acceptance_criteria.iter().map(|criterion| format!("- {}", criterion.text));
        bead.acceptance_criteria = lines.collect::<Vec<_>>().join("\n");
        bead.labels.clone_from(&unit.labels);
        bead.work = Work {
            unit: Some(unit.id.clone()),
            complexity: unit.complexity.clone(),
            file_scope: unit.file_scope.clone(),
            criteria: unit.acceptance_criteria.clone(),
            verification: unit.verification.clone(),
            takes_over: None,
        };
        bead
    }

    /// Whether it still stands in the way of what depends on it.
    pub fn is_active(&self) -> bool {
        self.status != status::CLOSED && self.status != status::PINNED
    }

    pub fn is_human(&self) -> bool {
        self.assignee == HUMAN
    }

    /// Whether a flight that has claimed it may keep it: no person has closed, deferred or taken it.
    pub fn is_with_agents(&self) -> bool {
        self.status == status::IN_PROGRESS && self.assignee.is_empty()
    }

    pub fn external_ref(&self) -> &str {
        self.other.get("external_ref").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn parent(&self) -> Option<&BeadId> {
        self.targets(edge::PARENT).next()
    }

    /// The beads that this one waits for, whether or not they have closed.
    pub fn blockers(&self) -> impl Iterator<Item = &BeadId> {
        edge::BLOCKING.iter().flat_map(|kind| self.targets(kind))
    }

    /// The beads that this one points at with edges of one type.
    pub fn targets<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a BeadId> {
        self.dependencies.iter().filter(move |e| e.kind == kind).map(|e| &e.depends_on_id)
    }

    /// Adds an edge, unless the pair already has one.
    pub fn link(&mut self, kind: &str, target: &BeadId) {
        if self.dependencies.iter().all(|edge| edge.depends_on_id != *target) {
            self.dependencies.push(Edge {
                issue_id: self.id.clone(),
                depends_on_id: target.clone(),
                kind: kind.to_owned(),
                other: Map::new(),
            });
        }
    }

    pub fn set_status(&mut self, status: &str, now: Timestamp) {
        status.clone_into(&mut self.status);
        self.updated_at = now.into();
        self.closed_at = (status == status::CLOSED).then(|| now.into());
        self.close_reason.clear();
    }

    pub fn close(&mut self, reason: &str, now: Timestamp) {
        self.set_status(status::CLOSED, now);
        reason.clone_into(&mut self.close_reason);
    }

    /// Adds the comments, and the lines of notes, that `other` has and this bead lacks.
    pub fn keep_remarks_of(&mut self, other: &Self) {
        let own: HashSet<_> = self.comments.iter().map(Comment::identity).collect();
        let lacking = other.comments.iter().filter(|comment| !own.contains(&comment.identity()));
        self.comments.extend(lacking.cloned().collect::<Vec<_>>());
        if other.notes.starts_with(&self.notes) {
            self.notes.clone_from(&other.notes);
        } else if !self.notes.contains(&other.notes) {
            let own: HashSet<_> = self.notes.lines().collect();
            let lacking = other.notes.lines().filter(|line| !own.contains(line));
            self.notes = [&*self.notes].into_iter().chain(lacking).collect::<Vec<_>>().join("\n");
        }
    }

    /// Whether what is below it must wait: it is deferred, with no end or to a later time.
    pub fn is_asleep(&self, now: Timestamp) -> bool {
        let until = self.defer_until.as_ref().map(Time::instant);
        self.is_active() && until.map_or(self.status == status::DEFERRED, |until| until > now)
    }

    /// The acceptance criteria as a list, whether they were planned or typed.
    pub fn checklist(&self) -> Vec<String> {
        if !self.work.criteria.is_empty() {
            return self.work.criteria.iter().map(|criterion| criterion.text.clone()).collect();
        }
        let items = self.acceptance_criteria.lines().map(|line| {
            let line = line.trim().trim_start_matches(['-', '*', '+']).trim_start();
            ["[ ]", "[x]", "[X]"].iter().find_map(|mark| line.strip_prefix(mark)).unwrap_or(line)
        });
        items.map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }
}
