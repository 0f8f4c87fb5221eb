//! A flight: the daemon draining ready beads, side by side.

mod airspace;
mod branch;
mod build;
mod disk;
mod dispatcher;
mod journey;
mod merge;
mod queue;
mod report;
mod review;
mod salvage;
mod slots;
mod tools;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use maverick_core::bead::Bead;
use maverick_core::job::{FlightOrder, FlightReport};
use maverick_core::resolver::Request;
use maverick_core::task::Task;
use maverick_core::{Error, ErrorKind, Result, Role, Stage, TaskName, flow};
use maverick_gates::Gate;
use maverick_store::Filter;

pub(crate) use self::airspace::Airspace;
pub(crate) use self::branch::check_checkout;
use self::dispatcher::Dispatcher;
pub(crate) use self::dispatcher::ready_in_order;
pub(crate) use self::report::why_not_flying;
use self::slots::Slots;
use crate::job::Job;
use crate::tasks;

/// What a flight's beads share.
struct Flight {
    job: Job,
    order: FlightOrder,
    slots: Slots,
    /// The branch that a new task starts from.
    base: Result<String>,
    /// The names of the gates that it set out with.
    gates: Vec<String>,
    /// Each task that has been made ready, or why it could not be.
    prepared: tokio::sync::Mutex<HashMap<TaskName, Result<Task>>>,
}

pub(crate) async fn fly(job: Job, order: FlightOrder) -> Result<FlightReport> {
    let settings = job.project.read_settings()?;
    let parallel = order.parallel.unwrap_or(settings.config.parallel.agents());
    if parallel > settings.pool_size() {
        job.notice(format!(
            "At most {} agents run at once (`parallel.max_total_agents` in your own settings)",
            settings.pool_size()
        ))?;
    }
    let base = tasks::base_branch(&job.repo, order.base.as_deref()).await;
    if order.base.is_some() {
        base.clone()?;
    }
    let gates = job.project.store.read(|db| db.gates_of_job(job.id))?;
    let gates = match gates {
        Some(gates) => gates,
        None => {
            let gates: Vec<_> = job
                .project
                .flow_gates(&settings.config, flow::BUILD)?
                .into_iter()
                .map(|gate| gate.name)
                .collect();
            job.project.store.write(|db| db.put_gates_of_job(job.id, &gates)).map(|()| gates)?
        }
    };
    let flight = Arc::new(Flight {
        job,
        order,
        slots: Slots::new(parallel),
        base,
        gates,
        prepared: Default::default(),
    });
    let (job, order) = (&flight.job, &flight.order);
    flight.check().await?;
    if order.dry_run {
        return job.project.store.read(|db| report::forecast(db, order));
    }
    salvage::salvage(job, None).await?;
    let (failed, error) = Dispatcher::new(flight.clone())?.run().await;
    let error = job.cancel.is_cancelled().then(Error::interrupted).or(error);
    let error = error.map_or_else(
        || job.project.store.read(|db| branch::held_back(db, order.under.as_ref())),
        |error| Ok(Some(error)),
    )?;
    job.tidy_up(parallel).await;
    let report =
        job.project.store.read(|db| report::compile(db, job.id, order.under.as_ref(), &failed))?;
    if let Some(under) = order.under.as_ref().filter(|_| order.looping) {
        job.project.write_escalation(under)?;
    }
    Ok(FlightReport { error, ..report })
}

impl Flight {
    /// Flags have a say only in who builds.
    fn request<'a>(&'a self, bead: &'a Bead, role: Role, stage: Stage) -> Request<'a> {
        let plain = Request { bead: Some(bead), ..Request::plain(role, stage) };
        if role == Role::Implementer {
            Request { flags: &self.order.choice, ..plain }
        } else {
            plain
        }
    }

    /// The commands of the flow `build`. Settings come from the checkout, so switching branches
    /// there could take a gate away with nobody meaning to.
    fn gates(&self) -> Result<Vec<Gate>> {
        let gates = self.job.gates_of(flow::BUILD)?;
        match self.gates.iter().find(|name| gates.iter().all(|gate| gate.name != **name)) {
            None => Ok(gates),
            Some(name) => Err(Error::new(ErrorKind::Waiting, format!("Gate `{name}` has gone from the settings during the flight"))
                .hint("Bring `maverick.yaml` back. To fly without the gate, run `maverick stop`, and start a new flight")),
        }
    }

    /// Refuses before anything changes, if a run that the flight needs would be refused.
    async fn check(&self) -> Result<()> {
        let (job, env) = (&self.job, self.job.env());
        let mut beads = job
            .project
            .store
            .read(|db| db.beads(&Filter::unfinished(self.order.under.as_ref())))?;
        if beads.is_empty() && self.order.watch {
            beads.push(Bead::new(maverick_core::BeadId::new("next"), "", jiff::Timestamp::now()));
        }
        let roles = [
            (Role::Implementer, Stage::Build),
            (Role::Implementer, Stage::Fix),
            (Role::Reviewer, Stage::Review),
        ];
        let mut seen = HashSet::new();
        for bead in
            beads.iter().filter(|b| seen.insert((&b.issue_type, &b.labels, &b.work.complexity)))
        {
            for (role, stage) in roles
                .into_iter()
                .filter(|(role, _)| *role != Role::Reviewer || !self.order.skip_review)
            {
                job.project.resolve(&env, &self.request(bead, role, stage))?;
            }
        }
        if !beads.is_empty() {
            let sandbox = job.project.shared.sandbox(job.settings()?.backend(), &env);
            tokio::try_join!(sandbox, job.repo.check_can_commit(), job.mention_uncommitted())?;
        }
        Ok(())
    }
}
