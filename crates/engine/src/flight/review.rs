//! The step in which another agent reads a bead's change.

use maverick_agents::Submit;
use maverick_core::ledger::Event;
use maverick_core::progress::{Outcome, Setback};
use maverick_core::review::Review;
use maverick_core::{Result, Role, Stage, scope};
use maverick_gates::detect::is_lockfile;
use serde_json::json;

use super::journey::{Journey, Next};
use crate::prompts::Facts;
use crate::run::{Assignment, Yield};

/// Bytes of a diff that go into a prompt.
const MAX_DIFF: usize = 80_000;
/// Runs that a reviewer gets to reach a verdict.
const TRIES: usize = 2;

impl Journey {
    pub(super) async fn review(&mut self) -> Result<Next> {
        // With no change, the reviewer's word is all that there is to go on.
        if self.flight.order.skip_review && !self.changed.is_empty() {
            self.job.notice("not reviewed, as `--skip-review` asks")?;
            return Ok(Next::Advance(Outcome::Done));
        }
        let facts = self.facts_of_change().await?;
        let mut reason = String::new();
        for _ in 0..TRIES {
            let resolved = self.agent_for(Role::Reviewer, Stage::Review).await?;
            let session = self.progress.sessions.get(&Role::Reviewer).cloned();
            let description = "Gives your verdict on the change. Call it once, as your last step.";
            let assignment = Assignment {
                resolved,
                task: &self.task.name,
                bead: Some(&self.bead),
                workspace: self.workspace.lock().await.path().to_owned(),
                ignored: None,
                prompt: facts.render("review.md")?,
                resume: session.zip(Some(facts.render("review-again.md")?)),
                meta: self.meta(),
                submit: Submit::new("submit_review", description, |_: &Review| Ok(())),
                tools: Vec::new(),
            };
            let slot = self.job.unless_stopped(self.seat.take()).await?;
            let ran = self.job.run_agent(assignment).await?;
            self.seat.release(slot);
            self.events.push(ran.event());
            self.progress.runs += u32::from(!ran.is_free());
            let result = ran.result::<Review>()?;
            if let Yield::Result(review) = &result {
                self.progress
                    .sessions
                    .extend(ran.session.clone().map(|session| (Role::Reviewer, session)));
                self.take_verdict(review.clone());
            }
            self.save(|_| Ok(()))?;
            self.job.after_run(&ran).await?;
            match result {
                Yield::Result(_) | Yield::Again => return Ok(Next::Continue),
                Yield::Nothing(why) => reason = why,
            }
        }
        Ok(Next::Advance(Outcome::Setback(Setback::Unreviewed { reason })))
    }

    fn take_verdict(&mut self, review: Review) {
        let findings = review.objections();
        self.events.push(Event::Reviewed { commit: self.work.id.clone(), review });
        self.advance(match findings.is_empty() {
            true => Outcome::Done,
            false => Outcome::Setback(Setback::Review { findings }),
        });
    }

    async fn facts_of_change(&self) -> Result<Facts> {
        let (repo, base, work) = (&self.job.repo, &self.progress.base, &self.work);
        let diff = lockfiles_last(&repo.diff(base, &work.id).await?);
        let stat =
            if diff.len() > MAX_DIFF { Some(repo.stat(base, &work.id).await?) } else { None };
        let declared = &self.bead.work.file_scope;
        let outside = self.changed.iter().filter(|path| {
            declared.written().next().is_some()
                && !declared.written().any(|own| scope::covers(own, path))
        });
        let mut passed = Vec::new();
        for gate in self.gates()? {
            let verdict = self.job.project.store.read(|db| db.verdict(&work.tree, &gate.key()))?;
            passed.extend(verdict.filter(|verdict| verdict.passed).map(|_| gate.pass().command));
        }
        Ok(self.facts(Stage::Review)?.with(json!({
            "diff": &diff[..diff.floor_char_boundary(MAX_DIFF)],
            "stat": stat,
            "outside": outside.take(50).collect::<Vec<_>>(),
            "passed": passed,
            "repaired": !self.progress.conflicted.is_empty(),
        })))
    }
}

/// Lockfiles are long and follow from manifests, so a cut should take them first.
fn lockfiles_last(diff: &str) -> String {
    const HEADER: &str = "\ndiff --git ";
    let diff = format!("\n{diff}");
    let mut files: Vec<&str> = diff.split(HEADER).skip(1).collect();
    files.sort_by_key(|file| file.lines().next().is_some_and(is_lockfile));
    files.iter().flat_map(|file| [HEADER, file]).collect::<String>().trim_start().to_owned()
}
