//! Long work. A job belongs to the daemon: clients watch it through the ledger, and it goes on
//! after a restart.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use maverick_core::job::{Ending, Order, Report};
use maverick_core::ledger::{Entry, Event, Subject};
use maverick_core::{BeadId, Environment, Error, JobId, Result, TaskName, lock};
use maverick_store::Selection;
use maverick_vcs::Repo;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::settings::Settings;
use crate::{Caller, Project, flight, flows, land, notify, plan, refuel, survey, verify};

/// What a piece of work runs with, and whose it is.
#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) project: Arc<Project>,
    pub(crate) id: JobId,
    pub(crate) subject: Subject,
    pub(crate) repo: Repo,
    /// Changes when a person attaches to work that waits for them.
    pub(crate) attendance: watch::Receiver<Arc<Environment>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) gate_slots: Arc<Semaphore>,
    paused: LastPause,
}

/// The last pause that was announced.
type LastPause = Arc<Mutex<Option<Event>>>;

pub(crate) struct Running {
    pub(crate) order: Order,
    cancel: CancellationToken,
    attendance: watch::Sender<Arc<Environment>>,
    /// Whether it went on after a restart, without its submitter's environment.
    resumed: bool,
    paused: LastPause,
}

impl Running {
    /// Why the job is paused, if it is.
    pub(crate) fn pause(&self) -> Option<String> {
        lock(&self.paused).as_ref().map(Event::line)
    }
}

/// A job that is running for a client.
pub struct Started {
    pub job: JobId,
    /// Whether it was running already.
    pub attached: bool,
    /// Its entries up to here are from before the request.
    pub cursor: i64,
}

/// Entries that are read from the ledger at a time.
const PAGE: u32 = 256;

impl Project {
    /// Starts a job, or gives the running one that already does what `order` asks.
    pub fn start(self: &Arc<Self>, order: Order, caller: &Caller) -> Result<Started> {
        let (env, parking) =
            (Arc::new(self.env_sent(caller).unwrap_or_default()), &self.shared.parking);
        let mut jobs = lock(&self.jobs);
        let cursor = self.store.read(|db| db.cursor())?;
        for (id, running) in jobs.iter_mut().filter(|(_, job)| !job.cancel.is_cancelled()) {
            if running.order.serves(&order) {
                *lock(&running.paused) = None;
                // Work keeps its submitter's environment, unless that is lost or lacks a login.
                let lacking =
                    running.resumed || parking.all().iter().any(|parked| parked.needs_login);
                if let Some(env) = caller.env.as_ref().filter(|_| lacking).map(|_| env) {
                    running.resumed = false;
                    running.attendance.send_replace(env);
                } else {
                    running.attendance.send_modify(|_| {});
                }
                parking.release_all();
                return Ok(Started { job: *id, attached: true, cursor });
            }
            if let Some(task) = running.order.contends(&order) {
                let kind = running.order.kind();
                return Err(Error::failed(format!("Task `{task}` is busy with `{kind}`"))
                    .hint("Wait for that to finish, or end it with `maverick stop`"));
            }
        }
        if order == Order::Clean {
            self.shared.home.give_up_room();
        }
        let id = self.store.write(|db| db.start_job(&order))?;
        parking.release_all();
        self.shared.home.keep_room();
        jobs.insert(id, self.spawn(id, order, env));
        Ok(Started { job: id, attached: false, cursor })
    }

    /// Asks one job, or all of them, to checkpoint and end. Gives those that were asked.
    pub fn stop(&self, only: Option<JobId>) -> Vec<JobId> {
        let jobs = lock(&self.jobs);
        let chosen = jobs.iter().filter(|(id, _)| only.is_none_or(|only| only == **id));
        chosen.inspect(|(_, job)| job.cancel.cancel()).map(|(id, _)| *id).collect()
    }

    /// The job's next entries after a cursor. Waits for one, and gives none once it has ended.
    pub async fn entries_after(&self, job: JobId, after: i64) -> Result<Vec<Entry>> {
        let mut changes = self.store.changes();
        loop {
            let (running, entries) = self.store.read(|db| {
                Ok((
                    db.job_is_running(job)?,
                    db.entries(Selection::Job { job, after, limit: PAGE })?,
                ))
            })?;
            match running {
                None => return Err(Error::not_found(format!("This project has no job {job}"))),
                Some(true) if entries.is_empty() => changes.changed().await?,
                Some(_) => return Ok(entries),
            }
        }
    }

    /// Makes a write that a person must hear of, even on a full disk.
    pub(crate) fn with_last_room(&self, write: impl Fn() -> Result<()>) -> Result<()> {
        write().or_else(|_| {
            self.shared.home.give_up_room();
            write()
        })
    }

    /// Takes up the jobs that were running when the last daemon ended.
    pub(crate) fn resume(self: &Arc<Self>) -> Result<()> {
        let (claimed, unfinished) =
            self.store.read(|db| Ok((db.claimed_by_flights()?, db.running_jobs()?)))?;
        if !claimed.is_empty() {
            self.store
                .write(|db| claimed.iter().try_for_each(|bead| db.release_from_flight(bead)))?;
        }
        let mut jobs = lock(&self.jobs);
        for (id, order) in unfinished {
            jobs.insert(id, Running { resumed: true, ..self.spawn(id, order, Arc::default()) });
        }
        Ok(())
    }

    /// An empty `env` stands for the login shell's.
    fn spawn(self: &Arc<Self>, id: JobId, order: Order, env: Arc<Environment>) -> Running {
        let cancel = self.shared.shutdown.child_token();
        let ((attendance, mut env), paused) = (watch::channel(env), LastPause::default());
        let running = Running {
            order: order.clone(),
            cancel: cancel.clone(),
            attendance: attendance.clone(),
            resumed: false,
            paused: paused.clone(),
        };
        let project = self.clone();
        self.shared.jobs.spawn(async move {
            project.shared.log_in(attendance).await;
            env.mark_unchanged();
            let work =
                AssertUnwindSafe(project.carry_out(id, order, env, cancel, paused)).catch_unwind();
            let ending = work.await.unwrap_or_else(|_| Err(crashed()));
            let mut jobs = lock(&project.jobs);
            jobs.remove(&id);
            // A job that the daemon's own end cut short stays on the books, and so resumes.
            if project.shared.shutdown.is_cancelled() && was_interrupted(&ending) {
                return;
            }
            if let Err(error) =
                project.with_last_room(|| project.store.write(|db| db.end_job(id, ending.clone())))
            {
                tracing::error!(%id, %error, "cannot record the end of a job");
            }
        });
        running
    }

    async fn carry_out(
        self: &Arc<Self>,
        id: JobId,
        order: Order,
        attendance: watch::Receiver<Arc<Environment>>,
        cancel: CancellationToken,
        paused: LastPause,
    ) -> Ending {
        let env = attendance.borrow().clone();
        let config = &self.read_settings()?.config;
        let own_slots = config.parallel.max_gates;
        let job = Job {
            project: self.clone(),
            id,
            subject: Subject { job: Some(id), task: order.task().cloned(), bead: None },
            repo: Repo::open(&self.root(), &env).await?.signing_within(config.validation.timeout()),
            attendance,
            paused,
            cancel,
            gate_slots: own_slots.map_or_else(
                || self.shared.gate_slots.clone(),
                |slots| Arc::new(Semaphore::new(slots.get().min(Semaphore::MAX_PERMITS))),
            ),
        };
        notify::follow(&job, &order)?;
        match order {
            Order::Baseline { .. } => flight::check_checkout(&job).await.map(|()| Report::Baseline),
            Order::Clean => crate::disk::clean(&job).await.map(|()| Report::Cleaned),
            Order::CoolDown => job.give_back_workspaces(1).await.map(|()| Report::Cleaned),
            Order::Plan { task, prd, reuse: true, .. } => {
                plan::reuse_or_generate(&job, &task, &prd).await
            }
            Order::Plan { task, prd, .. } => plan::generate(&job, &task, &prd).await,
            Order::Refuel(order) => refuel::refuel(&job, &order).await.map(Report::Refuel),
            Order::Fly(order) => flight::fly(job, order).await.map(Report::Flight),
            Order::Verify { under, choice } => verify::verify(&job, &under, &choice)
                .await
                .map(|items| Report::Checklists { items }),
            Order::Flow(order) => flows::run(&job, &order).await.map(Report::Flow),
            Order::Survey(order) => survey::survey(&job, order).await,
            Order::PrepareLanding { task, base } => {
                land::prepare(&job, &task, base).await.map(Report::Landing)
            }
        }
    }
}

fn was_interrupted(ending: &Ending) -> bool {
    let error = match ending {
        Ok(Report::Flight(report)) => report.error.as_ref(),
        other => other.as_ref().err(),
    };
    error.is_some_and(|error| error.kind == maverick_core::ErrorKind::Interrupted)
}

pub(crate) fn crashed() -> Error {
    Error::failed("The daemon hit a bug")
        .hint("`maverick daemon logs` has the details. Your work is safe")
}

impl Job {
    /// The same job, working on a task and perhaps one of its beads.
    pub(crate) fn about(&self, task: &TaskName, bead: Option<&BeadId>) -> Self {
        let subject = Subject { job: Some(self.id), task: Some(task.clone()), bead: bead.cloned() };
        Self { subject, ..self.clone() }
    }

    /// The same job, for work that can also be cancelled by itself.
    pub(crate) fn cancellable(&self) -> Self {
        Self { cancel: self.cancel.child_token(), ..self.clone() }
    }

    /// The variables that the work runs with.
    pub(crate) fn env(&self) -> Arc<Environment> {
        self.attendance.borrow().clone()
    }

    /// Says why work waits, once for all the beads that wait together.
    pub(crate) fn pause(&self, event: &Event) -> Result<()> {
        let mut last = lock(&self.paused);
        if last.as_ref() == Some(event) {
            return Ok(());
        }
        let subject = Subject { job: Some(self.id), ..Subject::default() };
        self.project.store.write(|db| db.append(&subject, event))?;
        *last = Some(event.clone());
        Ok(())
    }

    /// Ends a pause.
    pub(crate) fn go_on(&self) {
        *lock(&self.paused) = None;
    }

    /// The settings as they stand now, provided that the user has allowed them.
    pub(crate) fn settings(&self) -> Result<Arc<Settings>> {
        let settings = self.project.settings_in_force()?;
        self.project.require_consent(&settings)?;
        Ok(settings)
    }

    pub(crate) fn record(&self, event: &Event) -> Result<i64> {
        self.project.store.write(|db| db.append(&self.subject, event))
    }

    pub(crate) fn notice(&self, text: impl Into<String>) -> Result<()> {
        self.record(&Event::Notice { text: text.into() }).map(drop)
    }

    /// Waits for something that is safe to abandon, unless the job is stopped first.
    pub(crate) async fn unless_stopped<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        self.cancel.run_until_cancelled(wait).await.ok_or_else(Error::interrupted)
    }
}
