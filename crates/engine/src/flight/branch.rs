//! A task's branch before any bead flies on it: made, green, and holding what the bead needs.

use std::collections::BTreeSet;

use maverick_core::bead::Bead;
use maverick_core::ledger::Event;
use maverick_core::task::Task;
use maverick_core::verdict::Verdict;
use maverick_core::{BeadId, Error, ErrorKind, Result, TaskName, flow, text};
use maverick_gates::Gate;
use maverick_store::{Db, Filter};
use maverick_vcs::Commit;

use super::Flight;
use super::queue::{Candidate, Rejection, Shape, check_not_checked_out};
use crate::checks::Checks;
use crate::job::Job;
use crate::{auto_commit, tasks};

/// Fails if the checkout's commit is red, so that nobody pays for a plan that cannot fly.
pub(crate) async fn check_checkout(job: &Job) -> Result<()> {
    job.repo.check_can_commit().await?;
    let head = job.starting_point().await?;
    if head.is_empty() {
        return Ok(());
    }
    let red = Checks::project(job)?.commit(&head, None).await?.failures();
    if red.is_empty() { Ok(()) } else { Err(red_baseline(&head, &red)) }
}

/// The task whose agents must finish before this one can start.
pub(super) fn waits_behind(db: &Db, task: &Task) -> Result<Option<TaskName>> {
    let Some(ahead) = task.behind.as_ref().map(|name| db.task(name)).transpose()?.flatten() else {
        return Ok(None);
    };
    let busy = ahead.landed.is_none() && db.count(&Filter::unfinished(Some(&ahead.epic)))? > 0;
    Ok(if busy { Some(ahead.name) } else { None })
}

/// Why a task that was asked for by name cannot start yet.
pub(super) fn held_back(db: &Db, under: Option<&BeadId>) -> Result<Option<Error>> {
    let Some(task) = under.map(|bead| tasks::task_of(db, bead)).transpose()?.flatten() else {
        return Ok(None);
    };
    let ahead = waits_behind(db, &task)?.filter(|_| db.count(&Filter::unfinished(under)) != Ok(0));
    Ok(ahead.map(|ahead| {
        Error::new(
            ErrorKind::Waiting,
            format!("Task `{}` waits for task `{ahead}`, which it is chained behind", task.name),
        )
        .hint("`maverick fly` builds both, in order")
    }))
}

impl Flight {
    /// Makes a task ready for beads, once in each flight.
    pub(super) async fn prepare(&self, task: Task) -> Result<Task> {
        let mut prepared = self.job.unless_stopped(self.prepared.lock()).await?;
        let stored = self.job.project.store.read(|db| db.task(&task.name))?;
        // A flight that watches may outlive a landing.
        let landed = stored.as_ref().is_some_and(|task| task.landed.is_some());
        if let Some(known) = prepared.get(&task.name).filter(|_| !landed) {
            return known.clone();
        }
        let name = task.name.clone();
        let job = self.job.about(&name, None);
        let result = loop {
            if let Some(result) = self.prepare_afresh(&job, task.clone()).await.transpose() {
                break result;
            }
        };
        prepared.insert(name, result.clone());
        result
    }

    /// Gives nothing if another flight took up the task while its gates ran.
    async fn prepare_afresh(&self, job: &Job, task: Task) -> Result<Option<Task>> {
        let airspace = &job.project.airspace;
        let branching = job.unless_stopped(airspace.branching.lock()).await?;
        let (repo, store, name) = (&job.repo, &job.project.store, task.branch());
        let stored = store.read(|db| db.task(&task.name))?;
        if stored.is_none() {
            tasks::check_branch_is_free(repo, &task.name).await?;
        }
        let mut task = Task { landed: None, ..stored.unwrap_or(task) };
        let tip = repo.branch(&name).await?.map(|branch| branch.tip);
        if tip.is_none()
            && let Some(base) = &self.order.base
        {
            task.base.clone_from(base);
        }
        if tip.is_none() {
            job.project.check_nothing_merged_is_lost(repo, &task).await?;
        }
        let origin = origin(job, &task).await?;
        // A branch with no work of its own follows its base, which may have been mended.
        let start = match &tip {
            Some(tip)
                if airspace.is_merging(&task.name)
                    || !repo.contains(&origin.id, &tip.id).await? =>
            {
                tip
            }
            _ => &origin,
        };
        drop(branching);
        let start = &match self.order.auto_commit {
            true => auto_commit::on_top_of(job, &task, start).await?,
            false => start.clone(),
        };
        let accepted = self.accept_baseline(job, &task, start).await?;

        let _branching = job.unless_stopped(airspace.branching.lock()).await?;
        let moves = tip.as_ref() != Some(start);
        if moves && repo.branch(&name).await?.map(|branch| branch.tip) != tip {
            return Ok(None);
        }
        task.accepted_red.extend(accepted.iter().cloned());
        store.write(|db| {
            if let Some(latest) = db.task(&task.name)? {
                task.after.extend(latest.after);
                task.accepted_red.extend(latest.accepted_red);
            }
            if !accepted.is_empty() {
                let event = Event::AcceptedRed { gates: accepted, by: self.order.by.clone() };
                db.append(&job.subject, &event)?;
            }
            db.put_task(&task)
        })?;
        if tip.is_some() {
            check_not_checked_out(job, &name).await?;
        }
        if moves {
            repo.move_branch(&name, tip.as_ref().map(|tip| &tip.id), &start.id).await?;
        }
        Ok(Some(task))
    }

    /// Gates the commit that work starts from. Gives the red gates that are newly accepted.
    async fn accept_baseline(&self, job: &Job, task: &Task, start: &Commit) -> Result<Vec<String>> {
        if self.order.mending {
            return Ok(Vec::new());
        }
        let checks = Checks::new(job, job.settings()?, self.gates()?);
        if checks.is_empty() {
            job.notice("warning: `maverick.yaml` has no `validation` commands, so only the beads' own checks will run")?;
        }
        // The commands of a project that is yet to be written have nothing to check.
        if start.is_empty() {
            return Ok(Vec::new());
        }
        let mut red = checks.commit(start, None).await?.failures();
        red.retain(|verdict| !task.accepted_red.contains(&verdict.gate));
        // Without its dependencies, no later gate would say anything.
        let installs = Gate::installs(&job.settings()?.config);
        let acceptable =
            red.iter().all(|verdict| installs.iter().all(|gate| gate.name != verdict.gate));
        if red.is_empty() || self.order.accept_red && acceptable {
            return Ok(red.into_iter().map(|verdict| verdict.gate).collect());
        }
        let error = red_baseline(start, &red);
        Err(if acceptable {
            error
        } else {
            error.hint("Mend the command in `maverick.yaml`, and fly again")
        })
    }
}

/// Where a task starts: its base, or the branch of the task that it is chained behind.
async fn origin(job: &Job, task: &Task) -> Result<Commit> {
    let ahead =
        job.project.store.read(|db| task.behind.as_ref().map_or(Ok(None), |name| db.task(name)))?;
    if let Some(ahead) = ahead.filter(|ahead| ahead.landed.is_none())
        && let Some(branch) = job.repo.branch(&ahead.branch()).await?
    {
        return Ok(branch.tip);
    }
    Ok(tasks::existing_branch(&job.repo, &task.base).await?.tip)
}

fn red_baseline(commit: &Commit, red: &[Verdict]) -> Error {
    let gates = text::quoted(red.iter().map(|verdict| &verdict.gate));
    let error =
        Error::failed(format!("Red before any work: {gates}, at commit {}", commit.id.short()));
    let error = red.iter().fold(error, |error, verdict| {
        error.cause(format!(
            "`{}` failed:\n{}",
            verdict.command,
            text::excerpt(&verdict.output, 2_000)
        ))
    });
    error.hint(
        "Mend it and commit, or correct the command in `maverick.yaml`. To fly anyway, add `--accept-red`: \
         no test that passes now may then fail",
    )
}

/// Brings in the work of the bead's blockers in other tasks, which chains those tasks ahead.
pub(super) async fn bring_in_blockers(job: &Job, task: &Task, bead: &BeadId) -> Result<()> {
    for (other, landed) in job.project.store.read(|db| foreign_blockers(db, task, bead))? {
        let work = match &landed {
            Some(commit) => job.repo.commit(commit).await?,
            None => match job.repo.branch(&other.branch()).await? {
                Some(branch) => branch.tip,
                None => continue,
            },
        };
        let tip = tasks::existing_branch(&job.repo, &task.branch()).await?.tip;
        if job.repo.contains(&tip.id, &work.id).await? {
            continue;
        }
        if landed.is_none() {
            job.project.store.write(|db| {
                let mut task = db.task(&task.name)?.unwrap_or_else(|| task.clone());
                task.after.insert(other.clone());
                db.put_task(&task)
            })?;
        }
        let message = format!("Merge task {other}\n\nMaverick-Task: {}\n", task.name);
        let gates = job.gates_of(flow::BUILD)?;
        let candidate =
            Candidate { task, work: &work, shape: Shape::Joined, message: &message, gates: &gates };
        let mut workspace = job.workspace(&tip.id).await?;
        let cause = match job
            .project
            .airspace
            .queue(&task.name)
            .clear(job, &candidate, &mut workspace)
            .await?
        {
            Ok(cleared) => {
                cleared.merge(job, task).await?;
                continue;
            }
            Err(Rejection::Conflict(files)) => format!("They conflict in {}", text::quoted(files)),
            Err(Rejection::Red(red)) => {
                format!("Together they fail {}", text::quoted(red.iter().map(|v| &v.gate)))
            }
        };
        return Err(Error::failed(format!(
            "Task `{}` needs the work of `{other}`, and cannot take it",
            task.name
        ))
        .cause(cause)
        .hint(format!(
            "Merge {} into `{}` by hand, and fly again",
            work.id.short(),
            task.branch()
        )));
    }
    Ok(())
}

/// The other tasks that a bead waited for, each with the commit that it landed as.
fn foreign_blockers(
    db: &Db,
    task: &Task,
    bead: &BeadId,
) -> Result<BTreeSet<(TaskName, Option<maverick_core::Oid>)>> {
    let mut found = BTreeSet::new();
    for blocker in db.lineage(bead)?.iter().flat_map(Bead::blockers) {
        if db.find_bead(blocker)?.is_some()
            && let Some(other) =
                tasks::task_of(db, blocker)?.filter(|other| other.name != task.name)
        {
            found.insert((other.name, other.landed));
        }
    }
    Ok(found)
}
