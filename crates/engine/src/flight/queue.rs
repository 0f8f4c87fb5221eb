//! The merge queue: the only way onto a task's branch.
//!
//! Each candidate is combined with the branch and all the candidates ahead of it, and those trees
//! are gated side by side. The branch moves to a candidate once it has passed and those ahead have
//! merged. When one fails, those behind it are combined afresh.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use maverick_core::task::Task;
use maverick_core::verdict::Verdict;
use maverick_core::{Error, ErrorKind, Oid, Result, lock};
use maverick_gates::Gate;
use maverick_vcs::{Author, Commit, Workspace};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::checks::{Checks, Judgement};
use crate::job::Job;
use crate::tasks;

#[derive(Default)]
pub(super) struct Queue {
    combining: tokio::sync::Mutex<()>,
    line: Mutex<Vec<Arc<Place>>>,
    /// Files whose conflicts are being repaired.
    reserved: watch::Sender<BTreeSet<String>>,
}

pub(super) struct Candidate<'a> {
    pub(super) task: &'a Task,
    pub(super) work: &'a Commit,
    pub(super) shape: Shape<'a>,
    pub(super) message: &'a str,
    pub(super) gates: &'a [Gate],
}

pub(super) enum Shape<'a> {
    /// All the changes since `base`, as one commit.
    Squashed { base: &'a Oid },
    /// Other history, kept as it is.
    Joined,
}

pub(super) enum Rejection {
    Conflict(Vec<String>),
    Red(Vec<Verdict>),
}

/// A commit that has passed its gates and is next in line. Only the queue makes one.
pub(super) struct Cleared {
    ticket: Ticket,
    parent: Oid,
    pub(super) verified: bool,
}

struct Place {
    commit: Commit,
    /// Stops this candidate's gates.
    outdated: CancellationToken,
    /// Whether it merged, once that is known.
    fate: watch::Sender<Option<bool>>,
}

/// A place in line. Dropped before it merges, it takes those behind it out of line too.
struct Ticket {
    queue: Arc<Queue>,
    place: Arc<Place>,
}

/// Keeps other changes to some files out of the queue, so that one repair is enough.
pub(super) struct Reservation {
    queue: Arc<Queue>,
    files: Vec<String>,
}

impl Queue {
    /// Waits until the candidate can merge, or is rejected against commits that are on the branch.
    pub(super) async fn clear(
        self: &Arc<Self>,
        job: &Job,
        candidate: &Candidate<'_>,
        workspace: &mut Workspace,
    ) -> Result<Result<Cleared, Rejection>> {
        loop {
            let attempt = job.cancellable();
            match self.attempt(&attempt, candidate, workspace).await {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => {}
                Err(error)
                    if error.kind == ErrorKind::Interrupted && !job.cancel.is_cancelled() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Gives nothing if a candidate ahead failed, which voids whatever was found.
    async fn attempt(
        self: &Arc<Self>,
        job: &Job,
        candidate: &Candidate<'_>,
        workspace: &mut Workspace,
    ) -> Result<Option<Result<Cleared, Rejection>>> {
        let combining = job.unless_stopped(self.combining.lock()).await?;
        let ahead = lock(&self.line).last().cloned();
        let parent = match &ahead {
            Some(ahead) => ahead.commit.clone(),
            None => tasks::existing_branch(&job.repo, &candidate.task.branch()).await?.tip,
        };
        let combined = combine(job, &parent, candidate).await?;
        let ticket = combined.map(|commit| self.join(job, commit, ahead.as_ref()));
        drop(combining);

        let ahead_merged = || job.unless_stopped(merged(ahead.as_deref()));
        let ticket = match ticket {
            Ok(Some(ticket)) => ticket,
            Ok(None) => return Ok(None),
            Err(files) => {
                return Ok(ahead_merged().await?.then_some(Err(Rejection::Conflict(files))));
            }
        };
        let checks = Checks::new(job, job.settings()?, candidate.gates.to_vec());
        let checked = checks.commit(&ticket.place.commit, Some(workspace)).await?;
        let accepted = &candidate.task.accepted_red;
        // Those behind need not wait to learn that they are built on a failure.
        let hopeless = checked.failures().iter().any(|verdict| !accepted.contains(&verdict.gate));
        let ticket = Some(ticket).filter(|_| !hopeless);
        if !ahead_merged().await? {
            return Ok(None);
        }
        Ok(match checked.judge(job, accepted, &parent.id).await? {
            Judgement::Red(failures) => Some(Err(Rejection::Red(failures))),
            Judgement::Clear { verified } => {
                ticket.map(|ticket| Ok(Cleared { ticket, parent: parent.id, verified }))
            }
        })
    }

    /// Gives nothing if `ahead` has failed meanwhile.
    fn join(
        self: &Arc<Self>,
        job: &Job,
        commit: Commit,
        ahead: Option<&Arc<Place>>,
    ) -> Option<Ticket> {
        let mut line = lock(&self.line);
        if ahead.is_some_and(|ahead| *ahead.fate.borrow() == Some(false)) {
            return None;
        }
        let place = Arc::new(Place {
            commit,
            outdated: job.cancel.clone(),
            fate: watch::Sender::new(None),
        });
        line.push(place.clone());
        Some(Ticket { queue: self.clone(), place })
    }

    /// Waits until nobody is repairing any of these files.
    pub(super) async fn wait_for_repairs(&self, files: &[String]) {
        let is_free =
            |reserved: &BTreeSet<String>| files.iter().all(|file| !reserved.contains(file));
        self.reserved.subscribe().wait_for(is_free).await.ok();
    }

    /// Waits for the files to be free, and for the candidates now in line to leave it.
    pub(super) async fn reserve(self: &Arc<Self>, files: Vec<String>) -> Reservation {
        let take = |reserved: &mut BTreeSet<String>| {
            let free = files.iter().all(|file| !reserved.contains(file));
            reserved.extend(files.iter().filter(|_| free).cloned());
            free
        };
        while !self.reserved.send_if_modified(take) {
            self.wait_for_repairs(&files).await;
        }
        let reservation = Reservation { queue: self.clone(), files };
        let last = lock(&self.line).last().cloned();
        merged(last.as_deref()).await;
        reservation
    }
}

impl Cleared {
    /// The commit that the branch would gain; none if it already has all of the work.
    pub(super) fn commit(&self) -> Option<&Oid> {
        Some(&self.ticket.place.commit.id).filter(|commit| **commit != self.parent)
    }

    pub(super) async fn merge(self, job: &Job, task: &Task) -> Result<()> {
        if let Some(commit) = self.commit() {
            let name = task.branch();
            check_not_checked_out(job, &name).await?;
            job.repo.move_branch(&name, Some(&self.parent), commit).await?;
        }
        let mut line = lock(&self.ticket.queue.line);
        line.retain(|place| !Arc::ptr_eq(place, &self.ticket.place));
        self.ticket.place.fate.send_replace(Some(true));
        drop(line);
        Ok(())
    }
}

/// Moving a branch under a checkout would leave the reverse change staged there.
pub(super) async fn check_not_checked_out(job: &Job, branch: &str) -> Result<()> {
    match tasks::existing_branch(&job.repo, branch).await?.checked_out {
        None => Ok(()),
        Some(place) => {
            Err(Error::failed(format!("`{branch}` is checked out in `{}`", place.display()))
                .hint("Switch that checkout to another branch, or to `--detach`, and fly again"))
        }
    }
}

async fn merged(place: Option<&Place>) -> bool {
    let Some(place) = place else { return true };
    place.fate.subscribe().wait_for(Option::is_some).await.is_ok_and(|fate| *fate == Some(true))
}

/// The commit that puts the candidate on `parent`, or the files that conflict.
async fn combine(
    job: &Job,
    parent: &Commit,
    candidate: &Candidate<'_>,
) -> Result<Result<Commit, Vec<String>>> {
    let (repo, work) = (&job.repo, candidate.work);
    let tree = match candidate.shape {
        Shape::Joined => return tasks::join(repo, parent, work, candidate.message).await,
        Shape::Squashed { base } if *base == parent.id => work.tree.clone(),
        Shape::Squashed { .. } => match repo.merge(&parent.id, &work.id).await? {
            merge if merge.clean => merge.tree,
            merge => return Ok(Err(merge.conflicts)),
        },
    };
    if tree == parent.tree {
        return Ok(Ok(parent.clone()));
    }
    repo.commit_tree(&tree, &[&parent.id], candidate.message, Author::User).await.map(Ok)
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut line = lock(&self.queue.line);
        let Some(index) = line.iter().position(|place| Arc::ptr_eq(place, &self.place)) else {
            return;
        };
        for place in line.drain(index..) {
            place.fate.send_replace(Some(false));
            if !Arc::ptr_eq(&place, &self.place) {
                place.outdated.cancel();
            }
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.queue
            .reserved
            .send_modify(|reserved| reserved.retain(|file| !self.files.contains(file)));
    }
}
