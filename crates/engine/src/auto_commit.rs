//! Taking the user's uncommitted changes along, as a commit of their own on a task's branch. The
//! checkout is only read.

use std::path::Path;

use maverick_core::task::Task;
use maverick_core::verdict::Verdict;
use maverick_core::{Error, JobId, Oid, Result, TaskName, lock, scope, text};
use maverick_vcs::{Author, Change, Commit, Repo};
use serde::{Deserialize, Serialize};

use crate::Project;
use crate::checks::Checks;
use crate::job::Job;
use crate::workspaces::untracked;

const TAKEN: &str = "auto-commit";
const SUBJECT: &str = "chore: take uncommitted changes along";
/// Files that are listed by name.
const MAX_LISTED: usize = 200;

/// One time that changes were taken along for a task.
#[derive(Serialize, Deserialize)]
pub(crate) struct Taken {
    job: JobId,
    /// The checkout's commit.
    head: Oid,
    /// The checkout's files, as a commit on `head`.
    pub(crate) files: Oid,
    /// The commit that put them on the branch.
    commit: Oid,
}

impl Job {
    pub(crate) fn takes_uncommitted(&self) -> bool {
        lock(&self.project.jobs).get(&self.id).is_some_and(|job| job.order.takes_uncommitted())
    }

    /// The checkout's commit, with the uncommitted changes if this job takes them along.
    pub(crate) async fn starting_point(&self) -> Result<Commit> {
        let head = self.repo.head().await?;
        if self.takes_uncommitted() { snapshot(self, &head).await } else { Ok(head) }
    }
}

/// The checkout's files as a commit on `head`, which no branch holds.
async fn snapshot(job: &Job, head: &Commit) -> Result<Commit> {
    let is_env_file = untracked(&*job.settings()?).never_committed()?;
    let take = |path: &Path, change| {
        !scope::is_ours(&path.to_string_lossy())
            && (change == Change::Removed || !is_env_file(path) && !looks_secret(path, change))
    };
    let tree = job.repo.uncommitted_tree(&head.id, take).await?;
    job.repo.commit_tree(&tree, &[&head.id], "Uncommitted changes", Author::Maverick).await
}

fn looks_secret(path: &Path, change: Change) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_example = [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end));
    [".env", ".env.local"].contains(&&*name)
        || change == Change::New && name.starts_with(".env") && !is_example
}

/// `start`, or a commit on it with those of the checkout's changes that it lacks.
pub(crate) async fn on_top_of(job: &Job, task: &Task, start: &Commit) -> Result<Commit> {
    let (repo, head) = (&job.repo, job.repo.head().await?);
    let earlier = already_taken(job, &start.id).await?;
    // A job that resumes does not take what the user has written since they gave the order.
    if earlier.as_ref().is_some_and(|earlier| earlier.job == job.id) {
        return Ok(start.clone());
    }
    let files = snapshot(job, &head).await?;
    let from = match earlier {
        None => head.id.clone(),
        Some(earlier) => {
            let tree =
                repo.carry_edits((&earlier.head, &earlier.files), (&head.id, &files.id)).await?;
            repo.commit_tree(&tree, &[&head.id], "Taken before", Author::Maverick).await?.id
        }
    };
    let merge = repo.apply(&from, &files.tree, start).await?;
    if !merge.clean {
        return Err(Error::failed(format!(
            "Your uncommitted changes conflict with `{}`",
            task.branch()
        ))
        .cause(format!("Both changed {}", text::quoted(&merge.conflicts)))
        .hint("Fly without `--auto-commit`, and commit them yourself"));
    }
    if merge.tree == start.tree {
        return Ok(start.clone());
    }
    if job.project.airspace.is_merging(&task.name) {
        return Err(Error::failed(format!("Another flight is at work on `{}`", task.branch()))
            .hint("End it with `maverick stop`, and fly again"));
    }
    let listing = repo.stat_of(&start.tree, &merge.tree, MAX_LISTED).await?;
    for line in ["Taking your uncommitted changes along:"].into_iter().chain(listing.lines()) {
        job.notice(line)?;
    }
    let message = format!("{SUBJECT}\n\n{listing}\n\nMaverick-Task: {}\n", task.name);
    let message = pass_hooks(job, &task.name, start, &merge.tree, message).await?;
    let commit = repo.commit_tree(&merge.tree, &[&start.id], &message, Author::User).await?;
    repo.keep(&format!("taken/{}-{}/files", task.name, job.id), &files.id).await?;
    repo.keep(&format!("taken/{}-{}/commit", task.name, job.id), &commit.id).await?;
    let mut taken = job.project.taken_into(repo, &task.name, &start.id).await?;
    taken.push(Taken { job: job.id, head: head.id, files: files.id, commit: commit.id.clone() });
    job.project.store.write(|db| db.put_draft(&task.name, TAKEN, &taken))?;
    Ok(commit)
}

impl Project {
    /// What was taken along for a task, as far as `tip` holds it.
    pub(crate) async fn taken_into(
        &self,
        repo: &Repo,
        task: &TaskName,
        tip: &Oid,
    ) -> Result<Vec<Taken>> {
        let mut held = Vec::new();
        for taken in self.store.read(|db| db.draft::<Vec<Taken>>(task, TAKEN))?.unwrap_or_default()
        {
            if repo.contains(tip, &taken.commit).await? {
                held.push(taken);
            }
        }
        Ok(held)
    }
}

/// The last that `start` already holds, through its own task or one that it is chained behind.
async fn already_taken(job: &Job, start: &Oid) -> Result<Option<Taken>> {
    let mut held = Vec::new();
    for task in job.project.store.read(|db| db.tasks())?.iter().filter(|t| t.landed.is_none()) {
        held.extend(job.project.taken_into(&job.repo, &task.name, start).await?);
    }
    Ok(held.into_iter().max_by_key(|taken| taken.job.0))
}

async fn pass_hooks(
    job: &Job,
    task: &TaskName,
    start: &Commit,
    tree: &Oid,
    message: String,
) -> Result<String> {
    if ["pre-commit", "commit-msg"].iter().all(|name| job.repo.hook(name).is_none()) {
        return Ok(message);
    }
    let refused = |verdict: Verdict| {
        Error::failed(format!("The git hook `{}` refuses your uncommitted changes", verdict.gate))
            .cause(text::excerpt(&verdict.output, 2_000))
            .hint("Mend them, or commit them yourself, and fly again")
    };
    let draft = job.repo.commit_tree(tree, &[&start.id], &message, Author::Maverick).await?;
    let mut workspace = job.workspace(&draft.id).await?;
    let checks =
        Checks::new(job, job.settings()?, Vec::from_iter(job.pre_commit(task, &start.id)?));
    if let Some(verdict) = checks.tree(&mut workspace, tree, &[]).await?.failures().pop() {
        return Err(refused(verdict));
    }
    job.commit_msg(&mut workspace, task, (&start.id, tree), message).await?.map_err(refused)
}
