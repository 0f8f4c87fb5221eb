//! Landing: the one thing that moves the user's branch. It is prepared and shown first, and a
//! person's word then applies to exactly the commit that they saw.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use maverick_core::bead::EPIC;
use maverick_core::job::Landing;
use maverick_core::ledger::{Event, Subject};
use maverick_core::task::Task;
use maverick_core::{Error, ErrorKind, Oid, Result, TaskName, flow, text};
use maverick_store::{Db, Filter, Readiness};
use maverick_vcs::Commit;
use serde::{Deserialize, Serialize};

use crate::checks::{Checks, Judgement};
use crate::job::Job;
use crate::{Caller, Project, flows, inbox, tasks};

const PREPARED: &str = "landing";

/// A gated commit, and the two tips that it was made from.
#[derive(Serialize, Deserialize)]
struct Prepared {
    base: String,
    base_tip: Oid,
    task_tip: Oid,
    commit: Oid,
}

pub(crate) async fn prepare(job: &Job, name: &TaskName, base: Option<String>) -> Result<Landing> {
    let (project, repo) = (&job.project, &job.repo);
    let task = project.landable(name)?;
    let base = base.unwrap_or_else(|| task.base.clone());
    let base_tip = tasks::existing_branch(repo, &base).await?.tip;
    let task_tip = match repo.branch(&task.branch()).await? {
        Some(branch) => branch.tip,
        // A task whose beads were all closed by hand never had a branch.
        None => {
            project.check_nothing_merged_is_lost(repo, &task).await.map(|()| base_tip.clone())?
        }
    };
    let commit = combine(job, &task, &base, &base_tip, &task_tip).await?;
    for gate in project.check_ship_approvals(name, repo).await? {
        job.notice(format!("Gate `{gate}` was auto-approved: no person has decided it"))?;
    }
    let checks = Checks::new(job, job.settings()?, job.gates_of(flow::SHIP)?);
    let checked = checks.commit_afresh(&commit).await?;
    let verified = match checked.judge(job, &task.accepted_red, &task_tip.id).await? {
        Judgement::Clear { verified } => verified,
        Judgement::Red(red) => {
            let gates = text::quoted(red.iter().map(|verdict| &verdict.gate));
            let error = Error::failed(format!("Task `{name}` on top of `{base}` fails {gates}"));
            let error = red
                .iter()
                .fold(error, |error, verdict| error.cause(text::excerpt(&verdict.output, 2_000)));
            return Err(error.hint(mend_by_hand(&task, &base)));
        }
    };
    if let unsigned @ 1.. = repo.unsigned(&base_tip.id, &commit.id).await? {
        let commits = text::count(unsigned, "commit");
        job.notice(format!("warning: `commit.gpgSign` is on, but {commits} would land unsigned"))?;
    }
    repo.keep(&format!("landing/{name}"), &commit.id).await?;
    let (commits, stat) = tokio::try_join!(
        repo.subjects(&base_tip.id, &commit.id),
        repo.stat(&base_tip.id, &commit.id)
    )?;
    let prepared = Prepared {
        base: base.clone(),
        base_tip: base_tip.id,
        task_tip: task_tip.id,
        commit: commit.id,
    };
    project.store.write(|db| db.put_draft(name, PREPARED, &prepared))?;
    Ok(Landing { task: name.clone(), base, commit: prepared.commit, commits, stat, verified })
}

impl Project {
    /// Moves the base to the commit that was prepared, and finishes the task.
    pub async fn land(
        self: &Arc<Self>,
        name: &TaskName,
        commit: &Oid,
        caller: &Caller,
    ) -> Result<()> {
        let branching = self.airspace.branching.lock().await;
        let (task, repo) = (self.landable(name)?, self.repo(caller).await?);
        let stale = || {
            Error::failed(format!("Task `{name}` or its base has changed since you saw it"))
                .hint(format!("Run `maverick land {name}` again"))
        };
        let prepared: Option<Prepared> = self.store.read(|db| db.draft(name, PREPARED))?;
        let prepared = prepared.filter(|prepared| prepared.commit == *commit).ok_or_else(stale)?;
        let (base, branch) = (
            tasks::existing_branch(&repo, &prepared.base).await?,
            repo.branch(&task.branch()).await?,
        );
        if base.tip.id != prepared.base_tip
            || branch.as_ref().is_some_and(|b| b.tip.id != prepared.task_tip)
        {
            return Err(stale());
        }
        self.check_ship_approvals(name, &repo).await?;
        let content = self.content(flow::SHIP, name, &repo).await?.digest;
        let taken = self.taken_into(&repo, name, &prepared.task_tip).await?;
        let taken: Vec<_> = taken.into_iter().map(|taken| taken.files).collect();
        repo.fast_forward(&prepared.base, &base, commit, &taken).await?;
        self.store.write(|db| {
            flows::settle_on_landing(db, &task, &content, &caller.name)?;
            finish(db, task.clone(), &prepared, &caller.name)
        })?;
        if let Some(branch) = branch.filter(|branch| branch.checked_out.is_none()) {
            repo.delete_branch(&task.branch(), &branch.tip.id).await?;
        }
        drop(branching);
        if let Err(error) = self.cool_down(caller).await {
            tracing::warn!(%error, "cannot give back idle workspaces");
        }
        Ok(())
    }

    /// The task, if nothing keeps it from landing.
    fn landable(&self, name: &TaskName) -> Result<Task> {
        let task = self.task(Some(name.as_str()))?;
        if !self.read_settings()?.config.land.merge {
            return Err(Error::refused("`land.merge` is off in this repository")
                .hint(format!("Push `{}`, and open a pull request", task.branch())));
        }
        self.store.read(|db| check_finished(db, &task))?;
        Ok(task)
    }
}

fn check_finished(db: &Db, task: &Task) -> Result<()> {
    let name = &task.name;
    let mut open = db.beads(&Filter {
        readiness: Some(Readiness::Active),
        under: Some(task.epic.clone()),
        ..Filter::default()
    })?;
    open.retain(|bead| bead.issue_type != EPIC && !bead.is_human());
    let humans = inbox::holding(db, task)?;
    if let Some(commit) = task.landed.as_ref().filter(|_| open.is_empty()) {
        return Err(Error::failed(format!(
            "Task `{name}` has already landed, as {}",
            commit.short()
        ))
        .hint("`maverick status` shows what is open"));
    }
    if !open.is_empty() || !humans.is_empty() {
        let (kind, hint) = match humans.first() {
            Some(human) => {
                (ErrorKind::Waiting, format!("Decide with `maverick review {}`", human.id))
            }
            None if open.iter().all(|bead| !bead.assignee.is_empty()) => (
                ErrorKind::Waiting,
                "They are assigned to people. Close each with `maverick bead close`".to_owned(),
            ),
            None => (ErrorKind::Failed, format!("Finish them with `maverick fly --epic {name}`")),
        };
        let error = Error::new(
            kind,
            format!("Task `{name}` has {}", text::count(open.len() + humans.len(), "open bead")),
        );
        let shown = humans.iter().chain(&open).take(10);
        return Err(shown
            .fold(error, |error, bead| error.cause(format!("{}: {}", bead.id, bead.title)))
            .hint(hint));
    }
    for ahead in &task.after {
        let Some(ahead) = db.task(ahead)?.filter(|ahead| ahead.landed.is_none()) else { continue };
        // Of two finished tasks that hold each other's work, one has to go first.
        let finished = db.count(&Filter::unfinished(Some(&ahead.epic)))? == 0
            && inbox::holding(db, &ahead)?.is_empty();
        if !(finished && builds_on(db, &ahead, name, &mut BTreeSet::new())?) {
            return Err(Error::failed(format!(
                "Task `{name}` builds on `{}`, which has not landed",
                ahead.name
            ))
            .hint(format!("Run `maverick land {}` first", ahead.name)));
        }
    }
    Ok(())
}

fn builds_on(
    db: &Db,
    task: &Task,
    other: &TaskName,
    seen: &mut BTreeSet<TaskName>,
) -> Result<bool> {
    for name in &task.after {
        if name == other
            || seen.insert(name.clone())
                && db.task(name)?.map_or(Ok(false), |next| builds_on(db, &next, other, seen))?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The task's tip, or a merge of it if the base has moved.
async fn combine(
    job: &Job,
    task: &Task,
    base: &str,
    base_tip: &Commit,
    task_tip: &Commit,
) -> Result<Commit> {
    let message = format!("Merge task {0}\n\nMaverick-Task: {0}\n", task.name);
    tasks::join(&job.repo, base_tip, task_tip, &message).await?.map_err(|conflicts| {
        Error::failed(format!("Task `{}` conflicts with `{base}`", task.name))
            .cause(format!("Both changed {}", text::quoted(&conflicts)))
            .hint(mend_by_hand(task, base))
    })
}

fn mend_by_hand(task: &Task, base: &str) -> String {
    format!("Merge `{base}` into `{}`, mend it there, and land again", task.branch())
}

fn finish(db: &Db, task: Task, prepared: &Prepared, by: &str) -> Result<()> {
    let reason = format!("Landed as {}", prepared.commit.short());
    let open = Filter {
        readiness: Some(Readiness::Active),
        under: Some(task.epic.clone()),
        ..Filter::default()
    };
    for id in db.bead_ids(&open)? {
        db.update_bead(&id, |bead| bead.close(&reason, Timestamp::now()))?;
    }
    let (base, commit) = (prepared.base.clone(), prepared.commit.clone());
    let subject =
        Subject { job: None, task: Some(task.name.clone()), bead: Some(task.epic.clone()) };
    db.append(
        &subject,
        &Event::Landed { base: base.clone(), commit: commit.clone(), by: by.to_owned() },
    )?;
    db.put_task(&Task { base, landed: Some(commit), accepted_red: BTreeSet::new(), ..task })
}
