//! Finding tasks, and the branches that they start from.

use jiff::Timestamp;
use maverick_core::bead::EPIC;
use maverick_core::ledger::Event;
use maverick_core::task::Task;
use maverick_core::{BeadId, Error, Result, TaskName, text};
use maverick_store::{Db, Filter, Selection};
use maverick_vcs::{Author, Branch, Commit, Repo};

use crate::Project;
use crate::checkout::task_file;
use crate::flight::{ready_in_order, why_not_flying};

impl Project {
    /// The task with this name or bead. With no name, the only one that has not landed.
    pub fn task(&self, name: Option<&str>) -> Result<Task> {
        self.store.read(|db| match name {
            Some(name) => named(db, name),
            None => only_open(db),
        })
    }

    /// The same, but a task that has only a folder so far counts too.
    pub fn task_name(&self, name: Option<&str>) -> Result<TaskName> {
        let folder = name.and_then(|name| TaskName::parse(name).ok());
        match folder.filter(|name| {
            self.checkout().is_ok_and(|checkout| checkout.exists(&task_file(name, "")))
        }) {
            Some(name) => Ok(name),
            None => self.task(name).map(|task| task.name),
        }
    }

    /// One bead of a task: `next`, its number, its work unit's id or its own.
    pub fn subtask(&self, epic: &BeadId, which: &str) -> Result<BeadId> {
        self.store.read(|db| {
            if which == "next" {
                return ready_in_order(db, Some(epic))?.into_iter().next().ok_or_else(|| {
                    Error::failed(format!("`{epic}` has no subtask that is ready"))
                        .hint(format!("See why with `maverick brief --epic {epic}`"))
                });
            }
            let numbered = which.parse::<u32>().ok().map(|number| format!("{epic}.{number}"));
            let beads = db.beads(&Filter { readiness: None, ..Filter::unfinished(Some(epic)) })?;
            let by_id = beads
                .iter()
                .find(|bead| [Some(which), numbered.as_deref()].contains(&Some(bead.id.as_str())));
            let by_unit = || beads.iter().find(|bead| bead.work.unit.as_deref() == Some(which));
            by_id.or_else(by_unit).map(|bead| bead.id.clone()).ok_or_else(|| {
                Error::not_found(format!("`{epic}` has no subtask `{which}`"))
                    .hint(format!("See them with `maverick brief --all --epic {epic}`"))
            })
        })
    }

    /// For a task without a branch: fails if beads have merged into one since it last landed.
    pub(crate) async fn check_nothing_merged_is_lost(
        &self,
        repo: &Repo,
        task: &Task,
    ) -> Result<()> {
        let of_kind = |kind| self.store.read(|db| db.entries(Selection::OfTask(&task.name, kind)));
        let landed = of_kind("landed")?.last().map_or(0, |entry| entry.seq);
        let last =
            of_kind("merged")?.into_iter().rev().take_while(|entry| entry.seq > landed).find_map(
                |entry| {
                    if let Event::Merged { commit, .. } = entry.event { commit } else { None }
                },
            );
        let Some(commit) = last else { return Ok(()) };
        if repo.contains(&existing_branch(repo, &task.base).await?.tip.id, &commit).await
            == Ok(true)
        {
            return Ok(());
        }
        let branch = task.branch();
        Err(Error::failed(format!(
            "The branch `{branch}` has gone, with the beads that had merged"
        ))
        .hint(format!("Bring it back with `git branch {branch} {commit}`")))
    }

    /// Fails unless an agent may take this bead now, or has it already.
    pub fn check_ready(&self, id: &BeadId) -> Result<()> {
        self.store.read(|db| match why_not_flying(db, &db.bead(id)?)? {
            Some(why) if !db.is_claimed_by_flight(id)? => {
                Err(Error::failed(format!("Bead `{id}` is not ready: {why}"))
                    .hint("`--subtask next` takes one that is"))
            }
            _ => Ok(()),
        })
    }

    /// The bead with this id, or the epic of the task with this name.
    pub fn top_bead(&self, name: &str) -> Result<BeadId> {
        self.store.read(|db| match db.task(&TaskName::new(name))? {
            Some(task) => Ok(task.epic),
            None => db
                .find_bead(&BeadId::new(name))?
                .map(|bead| bead.id)
                .ok_or_else(|| unknown(db, name)),
        })
    }
}

/// The task that a bead belongs to, if it has been refuelled or flown.
pub(crate) fn task_of(db: &Db, bead: &BeadId) -> Result<Option<Task>> {
    for ancestor in db.lineage(bead)? {
        if let Some(task) = db.task_of_epic(&ancestor.id)? {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

/// The task that a bead belongs to. An epic or a loose bead without one is a task named by its id.
pub(crate) fn task_or_new(
    db: &Db,
    bead: &BeadId,
    base: impl FnOnce() -> Result<String>,
) -> Result<Task> {
    if let Some(task) = task_of(db, bead)? {
        return Ok(task);
    }
    let top = db.lineage(bead)?.pop().map_or_else(|| bead.clone(), |top| top.id);
    let mut name = TaskName::new(top.safe_name());
    if db.task(&name)?.is_some() {
        name = TaskName::new(format!("{name}-{}", &text::digest(top.as_str())[..6]));
    }
    Ok(Task::new(name, top, base()?))
}

/// Closes the epics inside a task that a bead has finished, so that what waits for them can fly.
/// The task's own epic closes when it lands.
pub(crate) fn close_finished_epics(db: &Db, task: &Task, bead: &BeadId) -> Result<()> {
    for above in db.lineage(bead)?.iter().take_while(|above| above.id != task.epic).skip(1) {
        let is_ours = above.issue_type == EPIC && above.is_active() && !above.is_human();
        if is_ours && !db.has_active_child(&above.id)? {
            db.update_bead(&above.id, |epic| epic.close("Its beads are done", Timestamp::now()))?;
        }
    }
    Ok(())
}

/// The branch that was asked for, or else the one that is checked out.
pub(crate) async fn base_branch(repo: &Repo, asked: Option<&str>) -> Result<String> {
    let name = match asked {
        Some(name) => name.to_owned(),
        None => repo.current_branch().await?.ok_or_else(|| {
            Error::usage("No branch is checked out")
                .hint("Name the branch to start from with `--base BRANCH`")
        })?,
    };
    existing_branch(repo, &name).await.map(|_| name)
}

/// The tip of a task's branch or, where it has none, of its base.
pub(crate) async fn tip(repo: &Repo, task: &Task) -> Result<Commit> {
    match repo.branch(&task.branch()).await? {
        Some(branch) => Ok(branch.tip),
        None => Ok(existing_branch(repo, &task.base).await?.tip),
    }
}

pub(crate) async fn existing_branch(repo: &Repo, name: &str) -> Result<Branch> {
    if let Some(branch) = repo.branch(name).await? {
        return Ok(branch);
    }
    repo.unborn_branch(name).await?.ok_or_else(|| {
        Error::not_found(format!("There is no branch `{name}`"))
            .hint("Make the branch, or name another with `--base BRANCH`")
    })
}

pub(crate) async fn check_branch_is_free(repo: &Repo, task: &TaskName) -> Result<()> {
    let branch = task.branch();
    match repo.branch(&branch).await? {
        None => Ok(()),
        Some(_) => Err(Error::failed(format!("The branch `{branch}` already exists"))
            .hint("Rename or delete it, or give the task another name")),
    }
}

fn named(db: &Db, name: &str) -> Result<Task> {
    if let Some(task) = db.task(&TaskName::new(name))? {
        return Ok(task);
    }
    let bead = db.find_bead(&BeadId::new(name))?.ok_or_else(|| unknown(db, name))?;
    task_of(db, &bead.id)?.ok_or_else(|| {
        Error::failed(format!("`{name}` has not been flown"))
            .hint(format!("Run `maverick fly --epic {name}`"))
    })
}

fn only_open(db: &Db) -> Result<Task> {
    let mut open = db.tasks()?;
    open.retain(|task| task.landed.is_none());
    match <[Task; 1]>::try_from(open) {
        Ok([task]) => Ok(task),
        Err(open) if open.is_empty() => {
            Err(Error::not_found("There is no open task")
                .hint("Start one with `maverick takeoff PRD`"))
        }
        Err(open) => Err(Error::usage("More than one task is open").hint(format!(
            "Name one of {}",
            text::quoted(open.iter().take(10).map(|task| &task.name))
        ))),
    }
}

fn unknown(db: &Db, name: &str) -> Error {
    let tasks = db.tasks().unwrap_or_default();
    let hint = match text::nearest(name, tasks.iter().map(|task| task.name.as_str())) {
        Some(nearest) => format!("Did you mean `{nearest}`? `maverick status` lists the tasks"),
        None => "`maverick status` lists the tasks, and what each needs next".to_owned(),
    };
    Error::not_found(format!("There is no task or bead `{name}`")).hint(hint)
}

/// A commit with both histories, or the files that conflict. It is a merge only if they diverge.
pub(crate) async fn join(
    repo: &Repo,
    onto: &Commit,
    work: &Commit,
    message: &str,
) -> Result<Result<Commit, Vec<String>>> {
    if repo.contains(&onto.id, &work.id).await? {
        return Ok(Ok(onto.clone()));
    }
    if repo.contains(&work.id, &onto.id).await? {
        return Ok(Ok(work.clone()));
    }
    let merge = repo.merge(&onto.id, &work.id).await?;
    if !merge.clean {
        return Ok(Err(merge.conflicts));
    }
    repo.commit_tree(&merge.tree, &[&onto.id, &work.id], message, Author::User).await.map(Ok)
}
