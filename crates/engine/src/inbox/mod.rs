//! Human beads: putting a question to a person, and acting on the answer.

mod case;
mod decide;

use jiff::Timestamp;
use maverick_core::bead::{Bead, HUMAN, edge};
use maverick_core::inbox::{Ask, AskKind};
use maverick_core::ledger::{Event, Subject};
use maverick_core::task::Task;
use maverick_core::{BeadId, Result};
use maverick_store::{Db, Filter, Readiness};

pub use self::case::Case;
pub use self::decide::Answer;
pub(crate) use self::decide::record;
use crate::tasks;

/// Makes a human bead. Where the question holds up the bead that it is about, that bead waits.
pub(crate) fn ask(
    db: &Db,
    subject: &Subject,
    epic: Option<&BeadId>,
    ask: Ask,
    title: &str,
    text: &str,
) -> Result<BeadId> {
    // A follow-up is no part of the task, and a loose bead cannot wait for its own child.
    let parent = epic.filter(|epic| {
        !matches!(ask.kind, AskKind::FollowUp { .. }) && ask.about.as_ref() != Some(epic)
    });
    let mut human = Bead::headed(db.new_bead_id(parent)?, title, Timestamp::now());
    text.clone_into(&mut human.description);
    HUMAN.clone_into(&mut human.assignee);
    human.priority = if ask.kind.holds_up() { 1 } else { 2 };
    human.labels = vec![ask.kind.name().to_owned()];
    parent.into_iter().for_each(|parent| human.link(edge::PARENT, parent));
    match &ask.about {
        Some(about) if ask.kind.holds_up() => {
            drop(db.update_bead(about, |bead| bead.link(edge::BLOCKS, &human.id))?)
        }
        Some(about) => human.link(edge::DISCOVERED_FROM, about),
        None => {}
    }
    let event = Event::Asked {
        human: human.id.clone(),
        ask: ask.kind.name().into(),
        title: human.title.clone(),
    };
    human.ask = Some(ask);
    db.put_bead(&human)?;
    db.append(subject, &event)?;
    Ok(human.id)
}

/// The open human beads that are under a bead, or about one that is.
pub(crate) fn waiting(db: &Db, under: Option<&BeadId>) -> Result<Vec<Bead>> {
    let assignee = Some(HUMAN.to_owned());
    let all =
        db.beads(&Filter { assignee, readiness: Some(Readiness::Active), ..Filter::default() })?;
    let Some(top) = under else { return Ok(all) };
    let mut found = Vec::new();
    for human in all {
        let about = human.ask.as_ref().and_then(|ask| ask.about.as_ref());
        if db.lineage(about.unwrap_or(&human.id))?.iter().any(|bead| bead.id == *top) {
            found.push(human);
        }
    }
    Ok(found)
}

/// The open human beads that keep a task from landing.
pub(crate) fn holding(db: &Db, task: &Task) -> Result<Vec<Bead>> {
    let mut humans = waiting(db, Some(&task.epic))?;
    let kind = |human: &Bead| human.ask.as_ref().map(|ask| ask.kind.clone());
    humans.retain(|human| {
        !matches!(kind(human), Some(AskKind::FollowUp { .. } | AskKind::Approval { .. }))
    });
    Ok(humans)
}

/// Closes a bead, the unmerged ones that it took over, and the epics that it finishes.
pub(crate) fn close_with_predecessors(db: &Db, bead: &BeadId, reason: &str) -> Result<()> {
    let mut closing = Some(bead.clone());
    while let Some(id) = closing {
        let earlier =
            db.update_bead(&id, |bead| bead.close(reason, Timestamp::now()))?.work.takes_over;
        closing = earlier
            .map(|id| db.find_bead(&id))
            .transpose()?
            .flatten()
            .filter(Bead::is_active)
            .map(|bead| bead.id);
    }
    tasks::task_of(db, bead)?.map_or(Ok(()), |task| tasks::close_finished_epics(db, &task, bead))
}
