//! Which bead starts when. Stored state is read each time; events only bring the next look forward.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::OptionFuture;
use jiff::Timestamp;
use maverick_core::ledger::Event;
use maverick_core::{BeadId, Error, ErrorKind, Result, TaskName, schedule};
use maverick_store::{Db, Filter, Readiness, Selection};
use tokio::task::JoinSet;

use super::slots::Slot;
use super::{Flight, airspace, branch, journey};
use crate::job::crashed;
use crate::run::{back_off, sleep_until};
use crate::tasks;

/// Beads in flight for each agent slot. The others are in their gates or the merge queue.
const BEADS_PER_SLOT: usize = 3;

pub(super) struct Dispatcher {
    flight: Arc<Flight>,
    flying: JoinSet<Result<()>>,
    beads: HashMap<tokio::task::Id, (BeadId, TaskName)>,
    /// Every bead that this job has started, for `--max-beads`.
    started: HashSet<BeadId>,
    /// Beads that are not tried again for now, each with its error.
    failed: HashMap<BeadId, Error>,
    /// Tasks in which the same trouble struck twice.
    grounded: HashMap<TaskName, Error>,
    /// Once set, no more beads start.
    halt: Option<Error>,
    tally: Option<(usize, usize)>,
    /// Whether it has said that it waits for beads.
    resting: bool,
    retry_at: Option<Timestamp>,
    retries: u32,
}

/// The beads that an agent may take, in the order that a flight takes them.
pub(crate) fn ready_in_order(db: &Db, under: Option<&BeadId>) -> Result<Vec<BeadId>> {
    let mut ready = db.bead_ids(&Filter {
        readiness: Some(Readiness::Flyable),
        under: under.cloned(),
        ..Filter::default()
    })?;
    if ready.len() > 1 {
        schedule::longest_path_first(&mut ready, &db.waits(under)?);
    }
    Ok(ready)
}

impl Dispatcher {
    pub(super) fn new(flight: Arc<Flight>) -> Result<Self> {
        let steps = flight
            .job
            .project
            .store
            .read(|db| db.entries(Selection::OfJob(flight.job.id, "step")))?;
        let started = steps.into_iter().filter_map(|entry| entry.subject.bead).collect();
        let (flying, beads, failed, grounded) = Default::default();
        Ok(Self {
            flight,
            flying,
            beads,
            started,
            failed,
            grounded,
            halt: None,
            tally: None,
            resting: false,
            retry_at: None,
            retries: 0,
        })
    }

    /// Gives the beads that failed, and the error that speaks for the flight.
    pub(super) async fn run(mut self) -> (HashMap<BeadId, Error>, Option<Error>) {
        let flight = self.flight.clone();
        let (job, project) = (&flight.job, &flight.job.project);
        let (mut beads_changed, mut traffic) =
            (project.store.bead_changes(), project.airspace.changes());
        let mut attendance = job.attendance.clone();
        attendance.mark_unchanged();
        loop {
            beads_changed.mark_unchanged();
            traffic.mark_unchanged();
            // Another flight may have a bead that ours wait for, or take one while the queue is read.
            let others = self.shares_work();
            let stopped = job.cancel.is_cancelled();
            if !stopped
                && self.halt.is_none()
                && let Err(error) = self.tick()
            {
                self.halt = Some(error);
            }
            let others = others || self.shares_work();
            let done = stopped
                || self.has_had_enough()
                || !flight.order.watch && (self.halt.is_some() || !others);
            let mut retry = None;
            if self.flying.is_empty() {
                if done {
                    break;
                }
                retry = flight.order.watch.then(|| self.rest()).flatten();
                job.tidy_up(flight.slots.total()).await;
            }
            let waking = project.store.read(|db| db.next_waking()).ok().flatten();
            tokio::select! {
                biased;
                Some(joined) = self.flying.join_next_with_id() => match joined {
                    Ok((id, result)) => self.returned(id, result),
                    Err(panic) => self.returned(panic.id(), Err(crashed())),
                },
                Ok(()) = attendance.changed() => {
                    self.failed.clear();
                    self.try_afresh();
                }
                Some(()) = OptionFuture::from(retry.map(sleep_until)) => self.try_afresh(),
                _ = beads_changed.changed() => {}
                _ = traffic.changed() => {}
                () = flight.slots.freed() => {}
                Some(()) = OptionFuture::from(waking.map(sleep_until)) => {}
                () = job.cancel.cancelled(), if !stopped => {}
            }
        }
        let error = self.trouble();
        (self.failed, error)
    }

    fn tick(&mut self) -> Result<()> {
        let flight = self.flight.clone();
        let store = &flight.job.project.store;
        store.read(|db| self.recall_withdrawn(db))?;
        if self.tally.is_none() {
            self.count()?;
        }
        if self.has_room() {
            for id in store.read(|db| ready_in_order(db, flight.order.under.as_ref()))? {
                if self.failed.contains_key(&id)
                    || self.has_had_enough() && !self.started.contains(&id)
                {
                    continue;
                }
                let Some(slot) = self.has_room().then(|| flight.slots.try_take()).flatten() else {
                    break;
                };
                self.launch(&id, slot)?;
            }
        }
        self.count()
    }

    /// Whether a bead is in the air that is ours to fly, or of the task that ours is chained behind.
    fn shares_work(&self) -> bool {
        let (project, under) = (&self.flight.job.project, self.flight.order.under.as_ref());
        if project.airspace.has_any_under(under) {
            return true;
        }
        let ahead = project.store.read(|db| {
            let task = under.map(|bead| tasks::task_of(db, bead)).transpose()?.flatten();
            task.and_then(|task| task.behind).map_or(Ok(None), |ahead| db.task(&ahead))
        });
        ahead.ok().flatten().is_some_and(|ahead| project.airspace.has_any_under(Some(&ahead.epic)))
    }

    /// The error that speaks for the beads that failed. A run that a person stopped comes last.
    fn trouble(&self) -> Option<Error> {
        let first = self
            .failed
            .iter()
            .min_by_key(|(id, error)| (error.kind == ErrorKind::Interrupted, *id));
        self.halt.clone().or(first.map(|(_, error)| error.clone()))
    }

    /// A watching flight with nothing in the air says why. Gives the time to try again, if
    /// anything failed: a budget may renew, or a person mend things without attaching.
    fn rest(&mut self) -> Option<Timestamp> {
        let job = &self.flight.job;
        let Some(error) = self.trouble().filter(|error| error.kind != ErrorKind::Interrupted)
        else {
            self.retries = 0;
            if !std::mem::replace(&mut self.resting, true) {
                job.go_on();
                job.record(&Event::Watching).ok();
            }
            return None;
        };
        let text = [error.message, error.hint.unwrap_or_default()].join(". ");
        job.pause(&Event::Paused { text, needs_person: true }).ok();
        Some(*self.retry_at.get_or_insert_with(|| back_off(self.retries)))
    }

    fn has_room(&self) -> bool {
        let slots = &self.flight.slots;
        slots.any_free() && self.flying.len() < slots.total().saturating_mul(BEADS_PER_SLOT)
    }

    fn has_had_enough(&self) -> bool {
        self.flight.order.max_beads.is_some_and(|max| self.started.len() >= max)
    }

    /// Starts a bead, unless its task or its files are not free yet.
    fn launch(&mut self, id: &BeadId, slot: Slot) -> Result<()> {
        let flight = self.flight.clone();
        let project = &flight.job.project;
        let (lineage, task, waits) = project.store.read(|db| {
            let task = tasks::task_or_new(db, id, || flight.base.clone())?;
            Ok((db.lineage(id)?, task.clone(), branch::waits_behind(db, &task)?.is_some()))
        })?;
        let job = flight.job.about(&task.name, Some(id)).cancellable();
        let may_start = !waits && !self.grounded.contains_key(&task.name);
        if let Some(clearance) =
            may_start.then(|| airspace::enter(&job, &task.name, &lineage)).flatten()
            && project.store.write(|db| db.claim_for_flight(id))?
        {
            let (name, seat) = (task.name.clone(), flight.slots.seat(slot));
            let handle = self.flying.spawn(journey::fly(
                flight.clone(),
                job,
                task,
                id.clone(),
                seat,
                clearance,
            ));
            self.beads.insert(handle.id(), (id.clone(), name));
            self.started.insert(id.clone());
            self.resting = false;
        } else {
            slot.put_back();
        }
        Ok(())
    }

    /// Stops the beads that a person has closed, deferred or taken meanwhile.
    fn recall_withdrawn(&self, db: &Db) -> Result<()> {
        for (id, _) in self.beads.values() {
            let bead = db.bead(id)?;
            if !bead.is_with_agents() {
                self.flight.job.project.airspace.recall(id);
            }
        }
        Ok(())
    }

    fn returned(&mut self, handle: tokio::task::Id, result: Result<()>) {
        let (Some((id, task)), Err(error)) = (self.beads.remove(&handle), result) else { return };
        let store = &self.flight.job.project.store;
        if error == crashed() {
            store.write(|db| db.release_from_flight(&id)).ok();
        }
        if error.kind == ErrorKind::Interrupted {
            // A bead whose run was stopped stays down. One that was withdrawn may come back.
            if store.read(|db| db.is_flyable(&id)) != Ok(false) {
                self.failed.insert(id, error);
            }
            return;
        }
        // One bead's trouble is its own. The same trouble again is its task's, and then everyone's.
        let is_same = |earlier: &Error| earlier.message == error.message;
        if self.grounded.iter().any(|(other, earlier)| *other != task && is_same(earlier)) {
            self.halt.get_or_insert_with(|| error.clone());
        } else if self.failed.values().any(is_same) {
            self.grounded.insert(task, error.clone());
        }
        self.failed.insert(id, error);
    }

    /// Whatever failed may have been mended. A run that a person stopped stays down.
    fn try_afresh(&mut self) {
        if let Ok(mut prepared) = self.flight.prepared.try_lock() {
            prepared.retain(|_, task| task.is_ok());
        }
        self.failed.retain(|_, error| error.kind == ErrorKind::Interrupted);
        self.grounded.clear();
        (self.halt, self.retry_at, self.retries, self.resting) =
            (None, None, self.retries + 1, false);
    }

    fn count(&mut self) -> Result<()> {
        let (job, under) = (&self.flight.job, self.flight.order.under.as_ref());
        let (merged, left) = job.project.store.read(|db| {
            Ok((
                db.count_entries(Selection::OfJob(job.id, "merged"))?,
                db.count(&Filter::unfinished(under))?,
            ))
        })?;
        if self.tally.replace((merged, left)) != Some((merged, left)) && merged + left > 0 {
            job.record(&Event::Tally { merged, total: merged + left })?;
        }
        Ok(())
    }
}
