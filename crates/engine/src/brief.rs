//! The beads that matter now, by state. Each state has its own page, so none hides another.

use std::time::Duration;

use jiff::Timestamp;
use maverick_core::bead::{Bead, status};
use maverick_core::{BeadId, Result};
use maverick_store::{Db, Filter, Readiness};

use crate::board::view;
use crate::{BeadView, Project, inbox};

pub struct BriefQuery {
    pub under: Option<BeadId>,
    /// Only the inbox.
    pub human: bool,
    /// Closed beads too.
    pub all: bool,
    /// For each state.
    pub limit: Option<usize>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Brief {
    pub beads: Vec<BeadView>,
    /// The states that have more beads than are here.
    pub more: Vec<&'static str>,
}

/// How long a watcher lets a burst of changes gather.
const GATHER: Duration = Duration::from_millis(100);

impl Project {
    pub fn brief(&self, query: &BriefQuery) -> Result<Brief> {
        self.store.read(|db| {
            let mut brief = Brief::default();
            for (state, mut beads) in groups(db, query)? {
                if let Some(limit) = query.limit.filter(|n| beads.len() > *n && state != "flying") {
                    beads.truncate(limit);
                    brief.more.push(state);
                }
                for bead in beads {
                    brief.beads.push(view(db, bead)?);
                }
            }
            Ok(brief)
        })
    }

    /// Waits until the brief differs from `last`, through a change or the end of a deferral.
    pub async fn next_brief(&self, query: &BriefQuery, last: Option<&Brief>) -> Result<Brief> {
        let mut changes = self.store.changes();
        loop {
            changes.mark_unchanged();
            let waking = self.store.read(|db| db.next_waking())?;
            let brief = self.brief(query)?;
            if Some(&brief) != last {
                return Ok(brief);
            }
            let wait = waking.and_then(|at| Timestamp::now().duration_until(at).try_into().ok());
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep(wait.unwrap_or_default()), if waking.is_some() => {}
            }
            tokio::time::sleep(GATHER).await;
        }
    }
}

fn groups(db: &Db, query: &BriefQuery) -> Result<Vec<(&'static str, Vec<Bead>)>> {
    let under = query.under.as_ref();
    let mut groups = vec![("human", inbox::waiting(db, under)?)];
    if query.human {
        return Ok(groups);
    }
    let mut flying = Vec::new();
    for id in db.claimed_by_flights()? {
        let lineage = db.lineage(&id)?;
        if under.is_none_or(|top| lineage.iter().any(|bead| bead.id == *top)) {
            flying.extend(lineage.into_iter().take(1).filter(Bead::is_with_agents));
        }
    }
    groups.push(("flying", flying));
    let limit = query.limit.map(|limit| limit.saturating_add(1));
    let page = Filter { under: under.cloned(), limit, ..Filter::default() };
    for (state, readiness) in [("ready", Readiness::Flyable), ("blocked", Readiness::Grounded)] {
        groups.push((state, db.beads(&Filter { readiness: Some(readiness), ..page.clone() })?));
    }
    if query.all {
        let statuses = vec![status::CLOSED.to_owned()];
        groups.push(("closed", db.beads(&Filter { statuses, ..page })?));
    }
    Ok(groups)
}
