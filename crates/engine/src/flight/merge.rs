//! A bead's last step: through the merge queue, or back to its agent with the branch's new work.

use maverick_core::progress::{Outcome, Setback, Step};
use maverick_core::verdict::Verdict;
use maverick_core::{Error, Oid, Result, text};
use maverick_gates::detect::is_lockfile;
use maverick_vcs::Commit;

use super::journey::{Journey, Next};
use super::queue::{Candidate, Rejection, Shape};
use crate::tasks;

impl Journey {
    pub(super) async fn merge(&mut self) -> Result<Next> {
        if let Step::Merging { commit, .. } = &self.progress.step {
            // The daemon ended around the move of the branch. Git knows on which side of it.
            let arrived = self.job.repo.contains(&self.tip().await?.id, commit).await;
            if arrived == Ok(true) {
                return Ok(Next::Advance(Outcome::Done));
            }
            self.progress.step = Step::Queue;
        }
        if self.reservation.is_none() {
            self.job.unless_stopped(self.queue.wait_for_repairs(&self.changed)).await?;
        }
        let message = match self.accepted_message().await? {
            Ok(message) => message,
            Err(refusal) => {
                return Ok(Next::Advance(Outcome::Setback(Setback::Gates {
                    failures: vec![refusal],
                })));
            }
        };
        let gates = self.gates()?;
        let shape = Shape::Squashed { base: &self.progress.base };
        let candidate = Candidate {
            task: &self.task,
            work: &self.work,
            shape,
            message: &message,
            gates: &gates,
        };
        let result =
            self.queue.clear(&self.job, &candidate, &mut *self.workspace.lock().await).await?;
        match result {
            Ok(cleared) => {
                let (commit, verified) = (cleared.commit().cloned(), cleared.verified);
                if let Some(commit) = commit.clone() {
                    self.progress.step = Step::Merging { commit, verified };
                }
                // A person's change either comes before this, or is refused for coming too late.
                let id = self.bead.id.clone();
                self.save(|db| {
                    db.bead(&id)?.is_with_agents().then_some(()).ok_or_else(Error::interrupted)
                })?;
                self.job.unless_stopped(async {}).await?;
                cleared.merge(&self.job, &self.task).await?;
                self.progress.step = Step::Merged { commit, verified };
                Ok(Next::Continue)
            }
            Err(rejection) => self.send_back(rejection).await,
        }
    }

    /// Puts unfinished work on top of the branch's tip, if that takes no repair.
    pub(super) async fn catch_up(&mut self, tip: &Commit) -> Result<()> {
        if tip.id == self.progress.base {
            return Ok(());
        }
        let merge = self.job.repo.merge(&tip.id, &self.work.id).await?;
        if merge.clean {
            self.move_onto(tip, &merge.tree).await?;
        }
        Ok(())
    }

    /// Makes `tree`, the work merged with `tip`, the bead's work and its workspace's files.
    async fn move_onto(&mut self, tip: &Commit, tree: &Oid) -> Result<()> {
        self.checkpoint(tree, Some(&tip.id)).await?;
        self.workspace.lock().await.reset(&self.work.id).await
    }

    /// Combines the work with the branch in the bead's own workspace, for its agent to mend.
    async fn send_back(&mut self, rejection: Rejection) -> Result<Next> {
        self.reservation = None;
        self.reservation =
            Some(self.job.unless_stopped(self.queue.reserve(self.changed.clone())).await?);
        let tip = self.tip().await?;
        let merge = self.job.repo.merge(&tip.id, &self.work.id).await?;
        self.move_onto(&tip, &merge.tree).await?;

        let regenerates = !self.job.settings()?.config.validation.sync_cmd.is_empty();
        let (lockfiles, files): (Vec<_>, Vec<_>) =
            merge.conflicts.into_iter().partition(|path| regenerates && is_lockfile(path));
        if !lockfiles.is_empty() {
            // The branch's lockfile, brought up to date by the next install.
            let mut workspace = self.workspace.lock().await;
            workspace.take_from(&tip.id, &lockfiles).await?;
            let tree = workspace.snapshot(|_| false).await?;
            drop(workspace);
            self.checkpoint(&tree, None).await?;
        }
        Ok(match rejection {
            _ if !files.is_empty() || !merge.clean && lockfiles.is_empty() => {
                self.progress.conflicted.clone_from(&files);
                self.progress.conflict_notes = merge.notes;
                Next::Advance(Outcome::Setback(Setback::Conflict { files }))
            }
            Rejection::Red(failures) => {
                Next::Advance(Outcome::Setback(Setback::Combined { failures }))
            }
            Rejection::Conflict(_) => {
                self.progress.step = Step::Gates;
                Next::Continue
            }
        })
    }

    async fn tip(&self) -> Result<Commit> {
        Ok(tasks::existing_branch(&self.job.repo, &self.task.branch()).await?.tip)
    }

    /// The commit's message once the `commit-msg` hook has seen it, or the hook's refusal.
    async fn accepted_message(&self) -> Result<Result<String, Verdict>> {
        let message = self.message();
        if self.changed.is_empty() {
            return Ok(Ok(message));
        }
        let (mut workspace, change) =
            (self.workspace.lock().await, (&self.progress.base, &self.work.tree));
        let answer = self.job.commit_msg(&mut workspace, &self.task.name, change, message.clone());
        Ok(answer.await?.map_err(|refusal| {
            let output = format!(
                "{}\n\nThe hook refused the commit message below. Change no file for it: submit \
                 again with another `subject` or `summary`.\n\n{message}",
                text::excerpt(&refusal.output, 4_000)
            );
            Verdict { output, ..refusal }
        }))
    }

    fn message(&self) -> String {
        // The agent's words cannot pose as our trailers, or end the message for `git am`.
        let lines = self.progress.summary.lines().map(|line| {
            let line = line.replace(|c: char| c.is_control() && c != '\t', "");
            let poses = line.to_lowercase().starts_with("maverick") || line.starts_with("---");
            format!("{}{line}\n", if poses { "> " } else { "" })
        });
        let subject = self.progress.subject.as_ref().unwrap_or(&self.bead.title);
        let (subject, body) = (text::headline(subject, 100), lines.collect::<String>());
        let gap = if body.is_empty() { "" } else { "\n" };
        let bead = text::headline(self.bead.id.as_str(), usize::MAX);
        format!(
            "{subject}\n\n{body}{gap}Maverick-Task: {}\nMaverick-Bead: {bead}\n",
            self.task.name
        )
    }
}
