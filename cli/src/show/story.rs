//! One bead, and all that has happened to it.

use maverick_api::v1::get_bead_response::Criterion;
use maverick_api::v1::{Bead, Dependency, Event};
use serde::Serialize;

use super::local_time;
use crate::output::{Output, one_line};

const TIME: &str = "%Y-%m-%d %H:%M";

#[derive(Serialize)]
pub(crate) struct Story {
    #[serde(flatten)]
    pub(crate) bead: Bead,
    pub(crate) dependents: Vec<Dependency>,
    pub(crate) more_dependents: bool,
    pub(crate) story: Vec<Event>,
    pub(crate) checklist: Vec<Criterion>,
}

pub(crate) fn tell(out: Output, found: &Story) {
    let bead = &found.bead;
    out.heading(one_line(&format!("{}: {}", bead.id, bead.title)));
    let scope = bead.file_scope.clone().unwrap_or_default();
    let facts = [
        ("Status", bead.status.clone()),
        ("Now", if bead.state == "ready" { bead.state.clone() } else { bead.detail.clone() }),
        ("Priority", format!("P{}", bead.priority)),
        ("Type", bead.issue_type.clone()),
        ("Assignee", bead.assignee.clone()),
        ("Labels", bead.labels.join(", ")),
        ("Created", local_time(&bead.created_at, TIME)),
        ("Reference", bead.external_ref.clone()),
        ("Complexity", bead.complexity.clone()),
        ("Creates", scope.create.join(", ")),
        ("Modifies", scope.modify.join(", ")),
        ("Protects", scope.protect.join(", ")),
    ];
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    out.table([""; 2], facts.map(|(name, value)| [name.to_owned(), one_line(&value)]));
    section(out, "Description", &bead.description);
    section(out, "Design", &bead.design);
    let item =
        |item: &Criterion| format!("[{}] {}\n", if item.ticked { 'x' } else { ' ' }, item.text);
    section(out, "Acceptance criteria", &found.checklist.iter().map(item).collect::<String>());
    section(out, "Verification", &bead.verification.join("\n"));
    section(out, "Notes", &bead.notes);
    edges(out, found);
    for comment in &bead.comments {
        let at = comment.created_at.as_ref().map(|at| format!(", {}", local_time(at, TIME)));
        let title = format!("Comment by {}{}", comment.author, at.unwrap_or_default());
        section(out, &one_line(&title), &comment.text);
    }
    let line =
        |event: &Event| format!("{}  {}\n", local_time(&event.at, TIME), one_line(&event.text));
    section(out, "Story", &found.story.iter().map(line).collect::<String>());
}

pub(crate) fn edges(out: Output, found: &Story) {
    let line = |id: &str, edge: &Dependency| one_line(&format!("{id} ({})", edge.r#type)) + "\n";
    let from = found.bead.dependencies.iter().map(|edge| line(&edge.depends_on_id, edge));
    section(out, "Depends on", &from.collect::<String>());
    let to = found.dependents.iter().map(|edge| line(&edge.issue_id, edge));
    let more = found.more_dependents.then(|| "and more".to_owned());
    section(out, "Depended on by", &to.chain(more).collect::<String>());
}

fn section(out: Output, title: &str, text: &str) {
    if !text.trim().is_empty() {
        out.heading(format!("\n{title}"));
        out.line(text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n"));
    }
}
