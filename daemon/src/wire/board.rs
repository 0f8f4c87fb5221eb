//! Projects, tasks and beads.

use maverick_api::v1;
use maverick_engine::{BeadView, Project, TaskView};

use super::{ToWire, or_empty, strings};

impl ToWire for &Project {
    type Wire = v1::Project;

    fn to_wire(self) -> v1::Project {
        v1::Project { name: self.name(), root: self.root().display().to_string() }
    }
}

impl ToWire for TaskView {
    type Wire = v1::Task;

    fn to_wire(self) -> v1::Task {
        v1::Task {
            name: self.name.to_string(),
            epic: or_empty(self.task.as_ref().map(|task| &task.epic)),
            branch: self.name.branch(),
            base: or_empty(self.task.map(|task| task.base)),
            stage: self.stage.to_owned(),
            closed: self.closed as u64,
            total: self.total as u64,
            next: or_empty(self.next),
        }
    }
}

impl ToWire for BeadView {
    type Wire = v1::Bead;

    fn to_wire(self) -> v1::Bead {
        let bead = self.bead;
        let parent = bead.parent().map(ToString::to_string);
        let external_ref = bead.external_ref().to_owned();
        let dependencies = bead.dependencies.into_iter().map(|edge| v1::Dependency {
            issue_id: bead.id.to_string(),
            depends_on_id: edge.depends_on_id.to_string(),
            r#type: edge.kind,
        });
        let comments = bead.comments.into_iter().map(|comment| v1::Comment {
            author: comment.author,
            text: comment.text,
            created_at: comment.created_at.map(Into::into),
        });
        v1::Bead {
            id: bead.id.to_string(),
            title: bead.title,
            description: bead.description,
            design: bead.design,
            acceptance_criteria: bead.acceptance_criteria,
            notes: bead.notes,
            status: bead.status,
            priority: bead.priority.into(),
            issue_type: bead.issue_type,
            assignee: bead.assignee,
            created_at: bead.created_at.into(),
            updated_at: bead.updated_at.into(),
            closed_at: bead.closed_at.map(Into::into),
            close_reason: bead.close_reason,
            defer_until: bead.defer_until.map(Into::into),
            labels: bead.labels,
            dependencies: dependencies.collect(),
            comments: comments.collect(),
            parent,
            state: self.state.to_owned(),
            detail: self.detail,
            blocked_by: strings(self.blocked_by),
            file_scope: Some(bead.work.file_scope.to_wire()),
            verification: bead.work.verification,
            complexity: or_empty(bead.work.complexity),
            created_by: bead.created_by,
            external_ref,
        }
    }
}
