//! What a flight did and what is left, read from the ledger and the queue.

use std::collections::{BTreeSet, HashMap};

use maverick_core::bead::{Bead, EPIC, HUMAN, status};
use maverick_core::job::{Brief, FlightOrder, FlightReport, MergedBead};
use maverick_core::ledger::Event;
use maverick_core::{BeadId, Error, JobId, Result, text};
use maverick_store::{Db, Filter, Runs, Selection};

use super::{branch, ready_in_order};
use crate::{inbox, tasks};

/// Beads that did not fly are listed up to this many.
const MAX_LEFT: usize = 50;

pub(super) fn compile(
    db: &Db,
    job: JobId,
    under: Option<&BeadId>,
    failed: &HashMap<BeadId, Error>,
) -> Result<FlightReport> {
    let mut report = FlightReport::default();
    let mut flown = BTreeSet::new();
    // Another flight may have taken some of the same beads.
    for entry in db.entries(Selection::SinceJob(job, "merged"))? {
        if let (Event::Merged { commit, verified }, Some(id)) = (entry.event, entry.subject.bead)
            && under.map_or(Ok(true), |top| {
                db.lineage(&id).map(|line| line.iter().any(|bead| bead.id == *top))
            })?
        {
            report.merged.push(MergedBead { title: db.bead(&id)?.title, id, commit, verified });
            flown.extend(entry.subject.task);
        }
    }
    let first = db.entries(Selection::Job { job, after: 0, limit: 1 })?.pop();
    report.seconds =
        first.map_or(0.0, |first| jiff::Timestamp::now().duration_since(first.at).as_secs_f64());
    report.spend = db.breakdown(Runs::OfJob(job))?;
    for human in inbox::waiting(db, under)? {
        let remark = human.ask.as_ref().map_or("for you", |ask| ask.kind.name()).to_owned();
        report.actions.push(Brief { id: human.id, title: human.title, remark });
    }
    for bead in db.beads(&Filter { limit: Some(MAX_LEFT), ..Filter::unfinished(under) })? {
        let remark = match failed.get(&bead.id) {
            Some(error) => error.message.clone(),
            None => why_not_flying(db, &bead)?.unwrap_or_else(|| "ready".to_owned()),
        };
        report.left.push(Brief { id: bead.id, title: bead.title, remark });
    }
    let asked_for =
        under.map(|bead| tasks::task_of(db, bead)).transpose()?.flatten().map(|task| task.name);
    for task in db.tasks()?.into_iter().filter(|task| task.landed.is_none()) {
        if (under.is_none() || flown.contains(&task.name) || asked_for.as_ref() == Some(&task.name))
            && db.count(&Filter::unfinished(Some(&task.epic)))? == 0
            && inbox::holding(db, &task)?.is_empty()
        {
            report.landable.push(task.name);
        }
    }
    Ok(report)
}

/// Why no agent may take an unfinished bead now; nothing if one may.
pub(crate) fn why_not_flying(db: &Db, bead: &Bead) -> Result<Option<String>> {
    let blockers = db.blockers(&bead.id)?;
    if !blockers.is_empty() {
        return Ok(Some(format!("waits for {}", text::quoted(blockers.iter().take(8)))));
    }
    if let Some(until) =
        bead.defer_until.as_ref().filter(|until| until.instant() > jiff::Timestamp::now())
    {
        return Ok(Some(format!("deferred until {:.0}", until.instant())));
    }
    if !bead.assignee.is_empty() {
        return Ok(Some(format!("assigned to {}", bead.assignee)));
    }
    if !db.is_flyable(&bead.id)? {
        return Ok(Some(match bead.status.as_str() {
            status::OPEN if db.has_active_child(&bead.id)? => "waits for its children".to_owned(),
            status::OPEN if bead.issue_type == EPIC => "an epic with no open children".to_owned(),
            status::OPEN => why_held(db, bead)?,
            status => status.replace('_', " "),
        }));
    }
    let ahead =
        tasks::task_of(db, &bead.id)?.map(|task| branch::waits_behind(db, &task)).transpose()?;
    Ok(ahead.flatten().map(|ahead| format!("waits for task `{ahead}`")))
}

fn why_held(db: &Db, bead: &Bead) -> Result<String> {
    let now = jiff::Timestamp::now();
    Ok(match db.lineage(&bead.id)?.iter().find(|above| above.is_asleep(now)) {
        Some(above) => format!("below `{}`, which is deferred", above.id),
        None if bead.labels.iter().any(|label| label == HUMAN) => "labelled `human`".to_owned(),
        None if bead.other.get("is_template") == Some(&true.into()) => "a template".to_owned(),
        None if bead.pinned || bead.ephemeral => "set aside".to_owned(),
        None => format!("the type `{}` is not for agents", bead.issue_type),
    })
}

/// What a flight would start with, and what would wait.
pub(super) fn forecast(db: &Db, order: &FlightOrder) -> Result<FlightReport> {
    let under = order.under.as_ref();
    let first: Result<Vec<Bead>> =
        ready_in_order(db, under)?.iter().take(MAX_LEFT).map(|id| db.bead(id)).collect();
    let mut beads = first?;
    let rest = db.beads(&Filter { limit: Some(MAX_LEFT), ..Filter::unfinished(under) })?;
    beads.extend(rest.into_iter().filter(|bead| !db.is_flyable(&bead.id).unwrap_or(false)));
    let mut left = Vec::new();
    for bead in beads.into_iter().take(order.max_beads.unwrap_or(usize::MAX)) {
        let remark = why_not_flying(db, &bead)?.unwrap_or_else(|| "ready".to_owned());
        left.push(Brief { id: bead.id, title: bead.title, remark });
    }
    Ok(FlightReport { left, ..FlightReport::default() })
}
