//! A flight: the daemon draining ready beads, side by side.

mod airspace;
mod branch;
mod build;
mod journey;
mod merge;
mod queue;
mod report;
mod review;
mod slots;
mod tools;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use maverick_core::bead::{Bead, status};
use maverick_core::job::{FlightOrder, FlightReport};
use maverick_core::ledger::Event;
use maverick_core::resolver::{Request, Resolved};
use maverick_core::task::Task;
use maverick_core::{BeadId, Error, ErrorKind, Result, Role, Stage, TaskName, schedule};
use maverick_store::{Db, Filter, Readiness, Selection};
use tokio::task::JoinSet;

pub(crate) use self::airspace::Airspace;
pub(crate) use self::branch::check_checkout;
pub(crate) use self::report::why_not_flying;
use self::slots::{Slot, Slots};
use crate::job::{Job, crashed};
use crate::tasks;

/// Beads in flight for each agent slot. The others are in their gates or the merge queue.
const BEADS_PER_SLOT: usize = 3;

/// What a flight's beads share.
struct Flight {
    job: Job,
    order: FlightOrder,
    slots: Slots,
    /// The branch that a new task starts from.
    base: Result<String>,
    /// Each task that has been made ready, or why it could not be.
    prepared: tokio::sync::Mutex<HashMap<TaskName, Result<Task>>>,
}

/// Decides which bead starts when. It reads stored state each time; events only wake it.
struct Dispatcher {
    flight: Arc<Flight>,
    flying: JoinSet<Result<()>>,
    beads: HashMap<tokio::task::Id, BeadId>,
    /// Beads that this flight will not try again, each with its error.
    failed: HashMap<BeadId, Error>,
    /// Once set, no more beads start.
    halt: Option<Error>,
    tally: Option<(usize, usize)>,
}

pub(crate) async fn fly(job: Job, order: FlightOrder) -> Result<FlightReport> {
    let started = Instant::now();
    let parallel = order.parallel.unwrap_or(job.project.read_settings()?.config.parallel.agents());
    let base = tasks::base_branch(&job.repo, order.base.as_deref()).await;
    let flight = Arc::new(Flight {
        job,
        order,
        slots: Slots::new(parallel),
        base,
        prepared: Default::default(),
    });
    flight.check().await?;
    journey::salvage(&flight.job).await?;
    let (flying, beads, failed) = Default::default();
    let mut dispatcher =
        Dispatcher { flight: flight.clone(), flying, beads, failed, halt: None, tally: None };
    dispatcher.run().await;
    let Dispatcher { failed, halt, .. } = dispatcher;
    let job = &flight.job;
    let stopped = job.cancel.is_cancelled().then(Error::interrupted);
    let error = stopped
        .or(halt)
        .or_else(|| failed.iter().min_by_key(|(id, _)| *id).map(|(_, e)| e.clone()));
    let report = job
        .project
        .store
        .read(|db| report::compile(db, job.id, flight.order.under.as_ref(), &failed))?;
    Ok(FlightReport { seconds: started.elapsed().as_secs_f64(), error, ..report })
}

impl Flight {
    fn resolve(&self, bead: &Bead, role: Role, stage: Stage) -> Result<Resolved> {
        let no_flags = maverick_core::config::Choice::default();
        let flags = if role == Role::Implementer { &self.order.choice } else { &no_flags };
        self.job.project.resolve(&self.job.env, &Request { role, stage, flags, bead: Some(bead) })
    }

    /// Refuses before anything changes, if a run that the flight needs would be refused.
    async fn check(&self) -> Result<()> {
        let job = &self.job;
        let beads = job
            .project
            .store
            .read(|db| db.beads(&Filter::unfinished(self.order.under.as_ref())))?;
        let mut seen = HashSet::new();
        for bead in
            beads.iter().filter(|b| seen.insert((&b.issue_type, &b.labels, &b.work.complexity)))
        {
            self.resolve(bead, Role::Implementer, Stage::Build)?;
            self.resolve(bead, Role::Implementer, Stage::Fix)?;
            self.resolve(bead, Role::Reviewer, Stage::Review)?;
        }
        if !beads.is_empty() {
            let backend = job.settings()?.backend();
            let sandbox = job.project.shared.sandbox(backend, &job.env);
            tokio::try_join!(sandbox, job.repo.check_can_commit(), job.mention_uncommitted())?;
        }
        Ok(())
    }
}

impl Dispatcher {
    async fn run(&mut self) {
        let flight = self.flight.clone();
        let (job, airspace) = (&flight.job, &flight.job.project.airspace);
        let (mut beads_changed, mut traffic) =
            (job.project.store.bead_changes(), airspace.changes());
        loop {
            beads_changed.mark_unchanged();
            traffic.mark_unchanged();
            // Another flight may hold a bead that ours wait for. Look before reading the queue.
            let others = airspace.has_any_under(flight.order.under.as_ref());
            let ending = self.halt.is_some() || job.cancel.is_cancelled();
            if !ending && let Err(error) = self.tick() {
                self.halt = Some(error);
                continue;
            }
            if self.flying.is_empty() && (ending || !others) {
                return;
            }
            tokio::select! {
                biased;
                Some(joined) = self.flying.join_next_with_id() => match joined {
                    Ok((id, result)) => self.returned(id, result),
                    Err(panic) => self.returned(panic.id(), Err(crashed())),
                },
                _ = beads_changed.changed() => {}
                _ = traffic.changed() => {}
                () = flight.slots.freed() => {}
                () = job.cancel.cancelled(), if !ending => {}
            }
        }
    }

    fn tick(&mut self) -> Result<()> {
        let flight = self.flight.clone();
        let store = &flight.job.project.store;
        store.read(|db| self.recall_withdrawn(db))?;
        if self.tally.is_none() {
            self.count()?;
        }
        if self.has_room() {
            for id in store.read(|db| self.ready(db))? {
                let Some(slot) = self.has_room().then(|| flight.slots.try_take()).flatten() else {
                    break;
                };
                self.launch(&id, slot)?;
            }
        }
        self.count()
    }

    fn has_room(&self) -> bool {
        let slots = &self.flight.slots;
        slots.any_free() && self.flying.len() < slots.total().saturating_mul(BEADS_PER_SLOT)
    }

    fn ready(&self, db: &Db) -> Result<Vec<BeadId>> {
        let under = self.flight.order.under.clone();
        let mut ready = db.bead_ids(&Filter {
            readiness: Some(Readiness::Flyable),
            under: under.clone(),
            ..Filter::default()
        })?;
        ready.retain(|id| !self.failed.contains_key(id));
        if ready.len() > 1 {
            schedule::longest_path_first(&mut ready, &db.waits(under.as_ref())?);
        }
        Ok(ready)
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
        let clearance = (!waits).then(|| airspace::enter(&job, &task.name, &lineage)).flatten();
        if let Some(clearance) = clearance
            && project.store.write(|db| db.claim_for_flight(id))?
        {
            let seat = flight.slots.seat(slot);
            let handle = self.flying.spawn(journey::fly(
                flight.clone(),
                job,
                task,
                id.clone(),
                seat,
                clearance,
            ));
            self.beads.insert(handle.id(), id.clone());
        } else {
            slot.put_back();
        }
        Ok(())
    }

    /// Stops the beads that a person has closed, deferred or taken meanwhile.
    fn recall_withdrawn(&self, db: &Db) -> Result<()> {
        for id in self.beads.values() {
            let bead = db.bead(id)?;
            if bead.status != status::IN_PROGRESS || !bead.assignee.is_empty() {
                self.flight.job.project.airspace.recall(id);
            }
        }
        Ok(())
    }

    fn returned(&mut self, handle: tokio::task::Id, result: Result<()>) {
        let (Some(id), Err(error)) = (self.beads.remove(&handle), result) else { return };
        if error.kind == ErrorKind::Interrupted {
            return;
        }
        // One bead's trouble is its own. The same trouble twice is everyone's.
        if self.failed.values().any(|earlier| earlier.message == error.message) {
            self.halt.get_or_insert_with(|| error.clone());
        }
        self.failed.insert(id, error);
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
