//! Changes to beads, lists of them, and their stories.

use maverick_api::v1;
use maverick_core::bead::Edit;
use maverick_core::scope::FileScope;
use maverick_core::{BeadId, Error, Result};
use maverick_engine::{Brief, Filter, ImportReport, Project, Readiness, Story};

use super::{ToWire, all, given, limit, strings};

/// Examples that an import's report names.
const EXAMPLES: usize = 100;

pub(crate) fn edit(edit: Option<v1::BeadEdit>) -> Result<Edit> {
    let edit = edit.unwrap_or_default();
    let time = |text: String| {
        text.parse().map_err(|_| Error::usage(format!("`{text}` is not an RFC 3339 time")))
    };
    let v1::FileScope { create, modify, protect } = edit.file_scope.unwrap_or_default();
    let link = edit.add_dependencies.into_iter();
    Ok(Edit {
        title: edit.title,
        description: edit.description,
        design: edit.design,
        acceptance_criteria: edit.acceptance_criteria,
        notes: edit.notes,
        append_notes: edit.append_notes,
        status: edit.status,
        reason: edit.reason,
        priority: edit.priority,
        issue_type: edit.issue_type,
        assignee: edit.assignee,
        claim: edit.claim,
        defer_until: edit.defer_until.map(|text| given(text).map(time).transpose()).transpose()?,
        external_ref: edit.external_ref,
        parent: edit.parent.map(|id| given(id).map(BeadId::new)),
        link: link.map(|edge| (edge.r#type, BeadId::new(edge.depends_on_id))).collect(),
        unlink: edit.remove_dependencies.into_iter().map(BeadId::new).collect(),
        add_labels: edit.add_labels,
        remove_labels: edit.remove_labels,
        comment: edit.comment,
        complexity: edit.complexity,
        file_scope: FileScope { create, modify, protect },
        verification: edit.verification,
    })
}

pub(crate) fn filter(request: v1::ListBeadsRequest, project: &Project) -> Result<Filter> {
    let readiness = match request.set() {
        v1::BeadSet::Unspecified => None,
        v1::BeadSet::Active => Some(Readiness::Active),
        v1::BeadSet::Ready => Some(Readiness::Ready),
        v1::BeadSet::Blocked => Some(Readiness::Blocked),
    };
    let parent = given(request.parent).map(|name| project.top_bead(&name)).transpose()?;
    Ok(Filter {
        readiness,
        statuses: request.statuses,
        assignee: request.assignee,
        issue_type: given(request.issue_type),
        priority: request.priority,
        labels: request.labels,
        any_label: request.any_label,
        words: request.words,
        except: parent.clone(),
        under: parent,
        limit: limit(request.page_size),
        after: given(request.page_token).map(|token| token.parse()).transpose()?,
        ..Filter::default()
    })
}

impl ToWire for Story {
    type Wire = v1::GetBeadResponse;

    fn to_wire(self) -> v1::GetBeadResponse {
        let id = self.view.bead.id.to_string();
        let dependents = self.dependents.into_iter().map(|(kind, bead)| v1::Dependency {
            issue_id: bead.to_string(),
            depends_on_id: id.clone(),
            r#type: kind,
        });
        v1::GetBeadResponse {
            bead: Some(self.view.to_wire()),
            dependents: dependents.collect(),
            checklist: self
                .checklist
                .into_iter()
                .map(|(text, ticked)| v1::get_bead_response::Criterion { text, ticked })
                .collect(),
            more_dependents: self.more_dependents,
            story: all(self.entries),
        }
    }
}

impl ToWire for Brief {
    type Wire = v1::BriefResponse;

    fn to_wire(self) -> v1::BriefResponse {
        v1::BriefResponse { beads: all(self.beads), more: strings(self.more) }
    }
}

impl ToWire for ImportReport {
    type Wire = v1::ImportBeadsResponse;

    fn to_wire(self) -> v1::ImportBeadsResponse {
        v1::ImportBeadsResponse {
            created: self.created as u64,
            updated: self.updated as u64,
            unchanged: self.unchanged as u64,
            kept: self.kept.len() as u64,
            kept_ids: strings(self.kept.iter().take(EXAMPLES)),
            skipped: self.skipped as u64,
            cycle_count: self.cycles.len() as u64,
            cycles: strings(self.cycles.iter().take(EXAMPLES)),
        }
    }
}
