//! A person's change to a bead, and the words that the ledger keeps of it.

use jiff::{SignedDuration, Timestamp};
use serde_json::Map;

use super::{Bead, Comment, edge, status};
use crate::scope::{self, FileScope};
use crate::{BeadId, Error, Result, text};

/// What is absent or empty is left as it is.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub design: Option<String>,
    pub acceptance_criteria: Option<String>,
    pub notes: Option<String>,
    pub append_notes: Option<String>,
    pub status: Option<String>,
    /// Why the status changes.
    pub reason: String,
    pub priority: Option<u32>,
    pub issue_type: Option<String>,
    pub assignee: Option<String>,
    /// Takes the bead for whoever makes the change, unless somebody has it.
    pub claim: bool,
    pub defer_until: Option<Option<Timestamp>>,
    pub external_ref: Option<String>,
    pub parent: Option<Option<BeadId>>,
    /// Each edge's type and target.
    pub link: Vec<(String, BeadId)>,
    pub unlink: Vec<BeadId>,
    pub add_labels: Vec<String>,
    pub remove_labels: Vec<String>,
    pub comment: Option<String>,
    pub complexity: Option<String>,
    /// Each list that is not empty replaces the bead's, without its empty entries.
    pub file_scope: FileScope,
    /// Likewise.
    pub verification: Vec<String>,
}

impl Edit {
    /// Says what changed. After an error the bead is half changed, and must be dropped.
    pub fn apply(&self, bead: &mut Bead, by: &str, now: Timestamp) -> Result<Vec<String>> {
        self.check()?;
        let last = bead.updated_at.instant();
        let mut changes = Vec::new();
        self.set_fields(bead, &mut changes);
        self.set_state(bead, by, now, &mut changes)?;
        self.set_edges(bead, &mut changes)?;
        for label in self.add_labels.iter().map(|label| label.trim()) {
            if !label.is_empty() && bead.labels.iter().all(|has| has != label) {
                bead.labels.push(label.to_owned());
                changes.push(format!("added the label `{label}`"));
            }
        }
        let unwanted = |has: &mut String| self.remove_labels.iter().any(|l| l.trim() == has);
        let removed = bead.labels.extract_if(.., unwanted);
        changes.extend(removed.map(|label| format!("removed the label `{label}`")));
        if let Some(text) = self.comment.clone() {
            changes.push(format!("commented: {}", text::headline(&text, 80)));
            let other = Map::from_iter([("issue_id".to_owned(), bead.id.as_str().into())]);
            let (author, created_at) = (by.to_owned(), Some(now.into()));
            bead.comments.push(Comment { author, text, created_at, other });
        }
        if !changes.is_empty() {
            // Later than the record that it changes, even one from a clock that is ahead.
            let next = last.checked_add(SignedDuration::from_nanos(1)).unwrap_or(last);
            bead.updated_at = now.max(next).into();
        }
        Ok(changes)
    }

    fn check(&self) -> Result<()> {
        let texts =
            [("title", &self.title), ("type", &self.issue_type), ("comment", &self.comment)];
        for (name, value) in texts {
            if value.as_ref().is_some_and(|text| text.trim().is_empty()) {
                return Err(Error::usage(format!("A bead's {name} cannot be empty")));
            }
        }
        if let Some(priority) = self.priority.filter(|priority| *priority > 4) {
            return Err(Error::usage(format!("`{priority}` is not a priority"))
                .hint("Use 0, the highest, to 4"));
        }
        if let Some(unknown) = self.status.as_deref().filter(|s| !status::ALL.contains(s)) {
            return Err(Error::usage(format!("`{unknown}` is not a status"))
                .hint(format!("Use one of {}", text::quoted(status::ALL))));
        }
        if let Some((unknown, _)) = self.link.iter().find(|(k, _)| !edge::ALL.contains(&&**k)) {
            return Err(Error::usage(format!("`{unknown}` is not a type of dependency"))
                .hint(format!("Use one of {}", text::quoted(edge::ALL))));
        }
        let FileScope { create, modify, protect } = &self.file_scope;
        match create.iter().chain(modify).chain(protect).find(|path| !scope::stays_inside(path)) {
            Some(path) => Err(Error::usage(format!("`{path}` is outside the repository"))
                .hint("Give paths from the top of the repository")),
            None => Ok(()),
        }
    }

    fn set_fields(&self, bead: &mut Bead, changes: &mut Vec<String>) {
        let texts = [
            ("title", &mut bead.title, &self.title),
            ("description", &mut bead.description, &self.description),
            ("design", &mut bead.design, &self.design),
            ("notes", &mut bead.notes, &self.notes),
            ("type", &mut bead.issue_type, &self.issue_type),
        ];
        for (name, field, value) in texts {
            if set(field, value.clone()) {
                changes.push(format!("changed the {name}"));
            }
        }
        if set(&mut bead.acceptance_criteria, self.acceptance_criteria.clone()) {
            // The planned list would hide the new one.
            bead.work.criteria.clear();
            changes.push("changed the acceptance criteria".to_owned());
        }
        if let Some(note) = self.append_notes.as_ref().filter(|note| !note.is_empty()) {
            bead.notes.extend((!bead.notes.is_empty()).then_some('\n'));
            bead.notes.push_str(note);
            changes.push(format!("noted: {}", text::headline(note, 80)));
        }
        if set(&mut bead.priority, self.priority.and_then(|p| p.try_into().ok())) {
            changes.push(format!("set the priority to {}", bead.priority));
        }
        if let Some(link) = self.external_ref.as_deref().filter(|link| *link != bead.external_ref())
        {
            bead.other.insert("external_ref".to_owned(), link.into());
            changes.push("changed the external reference".to_owned());
        }
        let work = &mut bead.work;
        let complexity = self.complexity.clone().map(|word| Some(word).filter(|w| !w.is_empty()));
        if set(&mut work.complexity, complexity) {
            changes.push("changed the complexity".to_owned());
        }
        let lists = [
            ("files to create", &mut work.file_scope.create, &self.file_scope.create),
            ("files to modify", &mut work.file_scope.modify, &self.file_scope.modify),
            ("protected files", &mut work.file_scope.protect, &self.file_scope.protect),
            ("verification", &mut work.verification, &self.verification),
        ];
        for (name, field, items) in lists {
            let kept = items.iter().filter(|item| !item.trim().is_empty()).cloned().collect();
            if set(field, (!items.is_empty()).then_some(kept)) {
                changes.push(format!("changed the {name}"));
            }
        }
    }

    fn set_state(
        &self,
        bead: &mut Bead,
        by: &str,
        now: Timestamp,
        changes: &mut Vec<String>,
    ) -> Result<()> {
        if self.claim {
            claim(bead, by, now)?;
            changes.push("claimed it".to_owned());
        }
        if set(&mut bead.assignee, self.assignee.clone()) {
            changes.push(match bead.assignee.as_str() {
                "" => "unassigned it".to_owned(),
                assignee => format!("assigned it to {assignee}"),
            });
        }
        if set(&mut bead.defer_until, self.defer_until.map(|until| until.map(Into::into))) {
            changes.push(match &bead.defer_until {
                Some(until) => format!("deferred it until {}", until.as_str()),
                None => "ended the deferral".to_owned(),
            });
            match bead.defer_until {
                Some(_) if bead.is_active() => bead.set_status(status::DEFERRED, now),
                None if bead.status == status::DEFERRED => bead.set_status(status::OPEN, now),
                _ => {}
            }
        }
        let Some(new) = self.status.as_deref().filter(|new| *new != bead.status) else {
            return Ok(());
        };
        let change = match new {
            status::CLOSED => "closed it".to_owned(),
            status::OPEN if !bead.is_active() => "reopened it".to_owned(),
            new => format!("set the status to `{new}`"),
        };
        changes.push(match text::headline(&self.reason, 160) {
            reason if reason.is_empty() => change,
            reason => format!("{change}: {reason}"),
        });
        match new {
            status::CLOSED => bead.close(&self.reason, now),
            new => bead.set_status(new, now),
        }
        if self.defer_until.is_none() && [status::OPEN, status::DEFERRED].contains(&new) {
            bead.defer_until = None;
        }
        Ok(())
    }

    fn set_edges(&self, bead: &mut Bead, changes: &mut Vec<String>) -> Result<()> {
        let id = bead.id.clone();
        for target in &self.unlink {
            if bead.dependencies.extract_if(.., |e| e.depends_on_id == *target).count() == 0 {
                return Err(Error::not_found(format!("`{id}` does not depend on `{target}`"))
                    .hint(format!("See what it depends on with `maverick bead show {id}`")));
            }
            changes.push(format!("removed its dependency on {target}"));
        }
        if let Some(parent) = &self.parent {
            let former = bead.dependencies.extract_if(.., |edge| {
                edge.kind == edge::PARENT && Some(&edge.depends_on_id) != parent.as_ref()
            });
            changes.extend(former.map(|edge| format!("took it out of {}", edge.depends_on_id)));
        }
        let parent = self.parent.iter().flatten().map(|parent| (edge::PARENT, parent));
        for (kind, target) in parent.chain(self.link.iter().map(|(kind, id)| (kind.as_str(), id))) {
            match bead.dependencies.iter().find(|edge| edge.depends_on_id == *target) {
                Some(edge) if edge.kind == kind => {}
                Some(edge) => {
                    let has = &edge.kind;
                    return Err(Error::failed(format!(
                        "`{id}` already has a `{has}` dependency on `{target}`"
                    ))
                    .hint(format!("First run `maverick bead dep remove {id} {target}`")));
                }
                None => {
                    bead.link(kind, target);
                    changes.push(format!("added a `{kind}` dependency on {target}"));
                }
            }
        }
        Ok(())
    }
}

/// Only an open bead can be claimed, so that of two claims under one name the second fails too.
fn claim(bead: &mut Bead, by: &str, now: Timestamp) -> Result<()> {
    let has_woken = bead.status == status::DEFERRED
        && bead.defer_until.as_ref().is_some_and(|until| until.instant() <= now);
    let is_open = bead.status == status::OPEN || has_woken;
    if is_open && (bead.assignee.is_empty() || bead.assignee == by) {
        by.clone_into(&mut bead.assignee);
        bead.set_status(status::IN_PROGRESS, now);
        return Ok(());
    }
    let why = match bead.assignee.as_str() {
        assignee if !assignee.is_empty() && bead.is_active() => {
            format!("is already claimed by {assignee}")
        }
        _ => format!("is {}, and cannot be claimed", bead.status.replace('_', " ")),
    };
    Err(Error::failed(format!("Bead `{}` {why}", bead.id))
        .hint("Find another with `maverick bead ready --unassigned`"))
}

/// Says whether the field changed.
fn set<T: PartialEq>(field: &mut T, value: Option<T>) -> bool {
    value.filter(|value| value != field).map(|value| *field = value).is_some()
}
