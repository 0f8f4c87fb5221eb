//! The state of a project, as people see it.

use maverick_core::bead::Bead;
use maverick_core::job::{Order, Report};
use maverick_core::ledger::Event;
use maverick_core::spend::Breakdown;
use maverick_core::task::Task;
use maverick_core::{BeadId, Error, ErrorKind, JobId, Result, TaskName, lock};
use maverick_store::{Db, Filter, Readiness, Runs, Selection};

use crate::checkout::task_file;
use crate::flight::why_not_flying;
use crate::job::Running;
use crate::plan::PLAN_FILE;
use crate::run::{Parked, midnight};
use crate::settings::YAML;
use crate::{Project, inbox};

pub struct Status {
    pub tasks: Vec<TaskView>,
    pub flying: Vec<BeadView>,
    pub jobs: Vec<(JobId, Order)>,
    /// Open human beads.
    pub inbox: usize,
    /// Why work is paused, or why the last flight ended early.
    pub trouble: Vec<String>,
    pub parked: Vec<Parked>,
    /// Since midnight.
    pub today: Breakdown,
    /// The command that moves the project on.
    pub next: String,
}

pub struct TaskView {
    pub name: TaskName,
    /// Absent for a plan that has not been refuelled.
    pub task: Option<Task>,
    /// `planned`, `ready`, `flying`, `waiting`, `built` or `landed`.
    pub stage: &'static str,
    pub closed: usize,
    pub total: usize,
    pub next: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct BeadView {
    pub bead: Bead,
    /// `ready`, `flying`, `blocked`, `human` or `closed`.
    pub state: &'static str,
    /// The step of a bead in flight, or why a bead is blocked.
    pub detail: String,
    pub blocked_by: Vec<BeadId>,
}

/// Landed tasks that `status` shows.
const RECENT: usize = 3;

impl Project {
    pub fn status(&self) -> Result<Status> {
        let checkout = self.checkout()?;
        let mut jobs: Vec<_> =
            lock(&self.jobs).iter().map(|(id, job)| (*id, job.order.clone())).collect();
        let mut trouble: Vec<_> = lock(&self.jobs).values().filter_map(Running::pause).collect();
        jobs.sort_by_key(|(id, _)| *id);
        self.store.read(|db| {
            let all = db.tasks()?;
            let (landed, open): (Vec<_>, Vec<_>) =
                all.iter().partition(|task| task.landed.is_some());
            let shown = landed[landed.len().saturating_sub(RECENT)..].iter().chain(&open);
            let mut tasks =
                shown.map(|task| self.task_view(db, task)).collect::<Result<Vec<_>>>()?;
            for name in checkout
                .list(".maverick/tasks")
                .iter()
                .filter_map(|name| TaskName::parse(name).ok())
            {
                if all.iter().all(|task| task.name != name)
                    && checkout.exists(&task_file(&name, PLAN_FILE))
                {
                    let next = Some(format!("maverick refuel {name}"));
                    tasks.push(TaskView {
                        name,
                        task: None,
                        stage: "planned",
                        closed: 0,
                        total: 0,
                        next,
                    });
                }
            }
            let flying = db
                .claimed_by_flights()?
                .iter()
                .map(|id| view(db, db.bead(id)?))
                .collect::<Result<_>>()?;
            let inbox = inbox::waiting(db, None)?.len();
            let flyable =
                Filter { readiness: Some(Readiness::Flyable), limit: Some(1), ..Filter::default() };
            let next = match tasks.iter().find_map(|task| task.next.clone()) {
                _ if inbox > 0 => "maverick review".to_owned(),
                Some(next) => next,
                None if !checkout.exists(YAML) => "maverick init".to_owned(),
                None if !db.bead_ids(&flyable)?.is_empty() => "maverick fly".to_owned(),
                None => "maverick takeoff PRD".to_owned(),
            };
            let (parked, today) =
                (self.shared.parking.all(), db.breakdown(Runs::Since(midnight()))?);
            if tasks.iter().any(|task| task.stage == "ready") || next == "maverick fly" {
                trouble.extend(
                    last_error(db)?
                        .map(|error| format!("the last flight ended early: {}", error.message)),
                );
            }
            Ok(Status { tasks, flying, jobs, inbox, trouble, parked, today, next })
        })
    }

    /// The open human beads, all or those under a bead.
    pub fn inbox(&self, under: Option<&BeadId>) -> Result<Vec<BeadView>> {
        self.store
            .read(|db| inbox::waiting(db, under)?.into_iter().map(|bead| view(db, bead)).collect())
    }

    fn task_view(&self, db: &Db, task: &Task) -> Result<TaskView> {
        let name = task.name.clone();
        let unfinished = Filter::unfinished(Some(&task.epic));
        let (left, total) =
            (db.count(&unfinished)?, db.count(&Filter { readiness: None, ..unfinished })?);
        let fly = format!("maverick fly --epic {name}");
        let (stage, next) = match inbox::holding(db, task)?.first() {
            _ if self.airspace.has_any_under(Some(&task.epic)) => ("flying", Some(fly)),
            Some(human) => ("waiting", Some(format!("maverick review {}", human.id))),
            None if left > 0 => ("ready", Some(fly)),
            None if task.landed.is_some() => ("landed", None),
            None => ("built", Some(format!("maverick land {name}"))),
        };
        Ok(TaskView { name, task: Some(task.clone()), stage, closed: total - left, total, next })
    }
}

fn last_error(db: &Db) -> Result<Option<Error>> {
    let Some(job) = db.last_flight()? else { return Ok(None) };
    let error = match db.entries(Selection::OfJob(job, "job-ended"))?.pop().map(|entry| entry.event)
    {
        Some(Event::JobEnded { ending: Ok(Report::Flight(report)) }) => report.error,
        Some(Event::JobEnded { ending }) => ending.err(),
        _ => None,
    };
    Ok(error.filter(|error| error.kind != ErrorKind::Interrupted))
}

pub(crate) fn view(db: &Db, bead: Bead) -> Result<BeadView> {
    let (state, detail) = if !bead.is_active() {
        ("closed", bead.close_reason.clone())
    } else if bead.is_human() {
        ("human", bead.ask.as_ref().map_or("", |ask| ask.kind.name()).to_owned())
    } else if bead.is_with_agents() && db.is_claimed_by_flight(&bead.id)? {
        (
            "flying",
            db.progress(&bead.id)?.map_or("implement", |progress| progress.step.name()).to_owned(),
        )
    } else {
        why_not_flying(db, &bead)?.map_or(("ready", String::new()), |why| ("blocked", why))
    };
    Ok(BeadView { blocked_by: db.blockers(&bead.id)?, bead, state, detail })
}
