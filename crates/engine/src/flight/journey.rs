//! One bead's way, step by step. Each step is stored before the next is taken.

use std::sync::Arc;

use maverick_core::bead::Bead;
use maverick_core::inbox::{Ask, AskKind, Change};
use maverick_core::ledger::Event;
use maverick_core::progress::{Outcome, Progress, Setback, Step};
use maverick_core::task::Task;
use maverick_core::{BeadId, ErrorKind, Oid, Result, text};
use maverick_gates::Gate;
use maverick_store::Db;
use maverick_vcs::{Commit, Workspace};

use super::airspace::Clearance;
use super::queue::{Queue, Reservation};
use super::salvage::salvage;
use super::slots::Seat;
use super::{Flight, branch, disk};
use crate::job::Job;
use crate::prompts::paragraphs;
use crate::{flows, inbox, tasks};

/// A bead in flight.
pub(super) struct Journey {
    pub(super) flight: Arc<Flight>,
    pub(super) job: Job,
    pub(super) task: Task,
    pub(super) bead: Bead,
    pub(super) progress: Progress,
    /// The commit of `progress.checkpoint`.
    pub(super) work: Commit,
    /// The files in which `work` differs from its base.
    pub(super) changed: Vec<String>,
    /// Shared with the tools of the agent that is running.
    pub(super) workspace: Arc<tokio::sync::Mutex<Workspace>>,
    pub(super) seat: Seat,
    pub(super) queue: Arc<Queue>,
    pub(super) reservation: Option<Reservation>,
    /// Go into the ledger with the next change of `progress`.
    pub(super) events: Vec<Event>,
}

/// How a step ends, where it is not simply done.
pub(super) enum Next {
    Advance(Outcome),
    /// The step has set `progress.step` itself.
    Continue,
    /// The bead waits for a person.
    Ask {
        kind: AskKind,
        text: String,
    },
}

/// Takes a claimed bead as far as it goes, and gives it back if it has not merged.
pub(super) async fn fly(
    flight: Arc<Flight>,
    job: Job,
    task: Task,
    id: BeadId,
    seat: Seat,
    clearance: Clearance,
) -> Result<()> {
    let mut result =
        async { Journey::begin(flight, job.clone(), task, &id, seat).await?.travel().await }.await;
    if let Err(error) = result.clone() {
        let reason = if error.kind == ErrorKind::Interrupted { "stopped" } else { &error.message };
        if error.kind == ErrorKind::Failed && disk::wait_for_room(&job, || {}).await == Ok(true) {
            // The bead is ready again, and starts from all that its workspace holds.
            result = salvage(&job, Some(&id)).await;
        }
        job.project.store.write(|db| {
            db.release_from_flight(&id)?;
            db.append(&job.subject, &Event::Parked { reason: reason.to_owned() })
        })?;
    }
    drop(clearance);
    result
}

impl Journey {
    async fn begin(
        flight: Arc<Flight>,
        job: Job,
        task: Task,
        id: &BeadId,
        seat: Seat,
    ) -> Result<Self> {
        let task = flight.prepare(task).await?;
        let queue = job.project.airspace.queue(&task.name);
        branch::bring_in_blockers(&job, &task, id).await?;
        let (bead, stored) = job.project.store.read(|db| Ok((db.bead(id)?, db.progress(id)?)))?;
        let tip = tasks::existing_branch(&job.repo, &task.branch()).await?.tip;
        // A bead that merged and was opened again starts afresh.
        let stored = stored.filter(|progress| !matches!(progress.step, Step::Merged { .. }));
        let (mut progress, work) = match stored {
            Some(progress) => (progress.clone(), job.repo.commit(&progress.checkpoint).await?),
            None => (Progress::new(tip.id.clone()), tip.clone()),
        };
        let instruction =
            flight.order.instruction.clone().filter(|text| !progress.guidance.contains(text));
        progress.guidance.extend(instruction);
        let changed = job.repo.changed_files(&progress.base, &work.id).await?;
        let workspace = Arc::new(job.workspace(&work.id).await?.into());
        let (reservation, events) = (None, Vec::new());
        let mut journey = Self {
            flight,
            job,
            task,
            bead,
            progress,
            work,
            changed,
            workspace,
            seat,
            queue,
            reservation,
            events,
        };
        if matches!(journey.progress.step, Step::Implement | Step::Fix { .. }) {
            journey.catch_up(&tip).await?;
        }
        Ok(journey)
    }

    async fn travel(mut self) -> Result<()> {
        loop {
            match self.progress.step.clone() {
                Step::Merged { commit, verified } => return self.close(commit, verified),
                Step::Stuck { setback } => return self.escalate(setback),
                _ => self.enter_step()?,
            }
            self.job.unless_stopped(async {}).await?;
            let runs = self.job.settings()?.config.limits.runs_per_bead();
            let next = match self.progress.step.clone() {
                Step::Implement | Step::Fix { .. } | Step::Review if self.progress.runs >= runs => {
                    Ok(Next::Advance(Outcome::Setback(Setback::Spent { runs })))
                }
                Step::Implement => self.build(None).await,
                Step::Fix { setback } => self.build(Some(setback)).await,
                Step::Gates => self.gate().await,
                Step::Review => self.review().await,
                _ => self.merge().await,
            };
            match next {
                Ok(Next::Advance(outcome)) => self.advance(outcome),
                Ok(Next::Continue) => {}
                Ok(Next::Ask { kind, text }) => {
                    return self.wait_for_person(kind, &text, Setback::Guidance);
                }
                Err(error) => return self.save(|_| Ok(())).and(Err(error)),
            }
        }
    }

    pub(super) fn advance(&mut self, outcome: Outcome) {
        if let Outcome::Setback(setback) = &outcome {
            self.events.push(Event::SentBack { setback: setback.clone() });
        }
        self.progress.advance(outcome);
    }

    fn enter_step(&mut self) -> Result<()> {
        let (step, round) = (self.progress.step.name().to_owned(), self.progress.round);
        if !matches!(self.progress.step, Step::Implement | Step::Fix { .. } | Step::Review) {
            self.seat.idle();
        }
        self.events.push(Event::Step { step, round, title: self.bead.title.clone() });
        self.save(|_| Ok(()))?;
        // A person may have edited the bead since its last step.
        self.bead = self.job.project.store.read(|db| db.bead(&self.bead.id))?;
        Ok(())
    }

    /// Stores the progress and its events, in one transaction with `also`.
    pub(super) fn save(&mut self, also: impl FnOnce(&Db) -> Result<()>) -> Result<()> {
        self.job.project.store.write(|db| {
            store(db, &self.job, &self.progress, &self.events).and_then(|()| also(db))
        })?;
        self.events.clear();
        Ok(())
    }

    /// Makes `tree` the bead's work, on top of `base` if that is new.
    pub(super) async fn checkpoint(&mut self, tree: &Oid, base: Option<&Oid>) -> Result<()> {
        if *tree == self.work.tree && base.is_none() {
            return Ok(());
        }
        let parents: Vec<&Oid> = base.into_iter().chain([&self.work.id]).collect();
        let work = self
            .workspace
            .lock()
            .await
            .checkpoint(&self.bead.id.safe_name(), tree, &parents)
            .await?;
        self.progress.base = base.unwrap_or(&self.progress.base).clone();
        self.progress.checkpoint = work.id.clone();
        self.changed = self.job.repo.changed_files(&self.progress.base, &work.id).await?;
        self.events.push(Event::Checkpoint { commit: work.id.clone(), round: self.progress.round });
        self.work = work;
        Ok(())
    }

    /// The commands of the flow `build`: the project's, then the bead's own.
    pub(super) fn gates(&self) -> Result<Vec<Gate>> {
        let config = &self.job.settings()?.config;
        let mut gates = self.flight.gates()?;
        gates.extend(Gate::verification(config, &self.bead.work.verification, &gates));
        gates.extend(self.job.pre_commit(&self.task.name, &self.progress.base)?);
        gates.retain(|gate| !self.progress.waived.contains_key(&gate.name));
        Ok(gates)
    }

    fn close(self, commit: Option<Oid>, verified: bool) -> Result<()> {
        let Self { job, task, bead, progress, mut events, workspace, .. } = self;
        // The beads that this one frees should find its workspace, which is warm.
        drop(workspace);
        let reason = match &commit {
            Some(commit) => format!("Merged as {}", commit.short()),
            None => "No change was needed".to_owned(),
        };
        events.push(Event::Merged { commit, verified });
        let ask = |kind| Ask {
            task: task.name.clone(),
            about: Some(bead.id.clone()),
            change: Some(change(&progress)),
            kind,
        };
        job.project.store.write(|db| {
            store(db, &job, &progress, &events)?;
            inbox::close_with_predecessors(db, &bead.id, &reason)?;
            db.release_from_flight(&bead.id)?;
            if progress.checkpoint != progress.base {
                flows::lapse_on_merge(db, &task.name)?;
            }
            if !progress.objections.is_empty() {
                let title = format!("Merged over the reviewer's objections: {}", bead.title);
                let text =
                    "The gates pass, but the fix rounds ran out before the reviewer was satisfied.";
                let findings = progress.objections.clone();
                inbox::ask(
                    db,
                    &job.subject,
                    Some(&task.epic),
                    ask(AskKind::Assumption { findings }),
                    &title,
                    text,
                )?;
            }
            for assumption in &progress.assumptions {
                let kind = AskKind::Assumption { findings: Vec::new() };
                inbox::ask(db, &job.subject, Some(&task.epic), ask(kind), assumption, assumption)?;
            }
            Ok(())
        })?;
        fs_err::remove_dir_all(job.sessions_of(&bead)).ok();
        Ok(())
    }

    fn escalate(self, setback: Setback) -> Result<()> {
        let text = paragraphs([
            format!("Stuck: {}", self.bead.title).as_str(),
            &format!("In the end, {}. The work is kept on its checkpoint.", setback.summary()),
        ]);
        self.wait_for_person(AskKind::Escalation { setback: setback.clone() }, &text, setback)
    }

    /// Gives the bead back, ready to go on from `then` once a person has answered.
    fn wait_for_person(mut self, kind: AskKind, text: &str, then: Setback) -> Result<()> {
        self.progress.rearm(then);
        let (job, task, id) = (self.job.clone(), self.task.clone(), self.bead.id.clone());
        let ask = Ask {
            task: task.name.clone(),
            about: Some(id.clone()),
            change: Some(change(&self.progress)),
            kind,
        };
        let title = text::headline(text, 200);
        self.events.push(Event::Parked { reason: "it waits for a person".to_owned() });
        self.save(|db| {
            db.release_from_flight(&id)?;
            inbox::ask(db, &job.subject, Some(&task.epic), ask, &title, text).map(drop)
        })
    }
}

fn store(db: &Db, job: &Job, progress: &Progress, events: &[Event]) -> Result<()> {
    job.subject.bead.iter().try_for_each(|bead| db.put_progress(bead, progress))?;
    events.iter().try_for_each(|event| db.append(&job.subject, event).map(drop))
}

fn change(progress: &Progress) -> Change {
    Change { from: progress.base.clone(), to: progress.checkpoint.clone() }
}
