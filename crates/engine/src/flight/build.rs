//! The steps that make a bead's change: the implementer's runs, and the gates.

use maverick_agents::Submit;
use maverick_core::ledger::RunOutcome;
use maverick_core::progress::{Outcome, Setback};
use maverick_core::resolver::Resolved;
use maverick_core::verdict::{SCOPE, Verdict};
use maverick_core::{Error, Permission, Result, Role, Stage, scope, text};
use maverick_gates::builtin;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::disk;
use super::journey::{Journey, Next};
use super::tools::Desk;
use crate::checks::{Checked, Checks, Judgement};
use crate::prompts::Facts;
use crate::run::{Assignment, Yield};

#[derive(Deserialize, JsonSchema)]
struct Implementation {
    /// What the whole change does and why, in a few sentences. It becomes the commit's body.
    summary: String,
    /// Only if the repository's `commit-msg` hook has refused the bead's title: the commit's subject.
    #[serde(default)]
    subject: Option<String>,
    /// Only if you changed nothing: why the repository already does what the bead asks.
    #[serde(default)]
    no_change_reason: Option<String>,
}

impl Journey {
    /// Runs the implementer, and checkpoints whatever it leaves, however the run ends.
    pub(super) async fn build(&mut self, setback: Option<Setback>) -> Result<Next> {
        let stage = if setback.is_some() { Stage::Fix } else { Stage::Build };
        let resolved = self.agent_for(Role::Implementer, stage).await?;
        let has_shell = resolved.permission == Permission::Full;
        let (workspace, ignored) = {
            let mut workspace = self.workspace.lock().await;
            if has_shell {
                let mut checked = Checked::unchecked(self.work.tree.clone());
                Checks::project(&self.job)?.ensure_installed(&mut workspace, &mut checked).await?;
            } else {
                workspace.distrust_new_caches().await?;
            }
            (workspace.path().to_owned(), workspace.ignore_rules())
        };
        let facts = self.facts(stage)?.with(json!({"setback": setback, "shell": has_shell}));
        let session =
            self.progress.sessions.get(&Role::Implementer).cloned().filter(|_| setback.is_some());
        let description = "Reports that the bead is built. Call it once, as your last step.";
        let desk = Desk::new(self)?;
        let assignment = Assignment {
            resolved,
            task: &self.task.name,
            bead: Some(&self.bead),
            workspace,
            ignored: Some(ignored),
            prompt: facts.render("implement.md")?,
            resume: session.zip(Some(facts.render("fix.md")?)),
            meta: self.meta(),
            submit: Submit::new("submit_implementation", description, |_: &Implementation| Ok(())),
            tools: desk.tools(),
        };

        let slot = self.job.unless_stopped(self.seat.take()).await?;
        self.workspace.lock().await.hold_for(self.bead.id.as_str())?;
        let ran = desk.job().run_agent(assignment).await;
        self.seat.release(slot);
        let question = desk.close(&mut self.progress);
        let before = self.work.clone();
        let tree = self.workspace.lock().await.snapshot(|path| !scope::is_ours(path)).await?;
        self.checkpoint(&tree, None).await?;
        let mut ran = match ran {
            Ok(ran) => ran,
            Err(error) => return self.workspace.lock().await.saved().and(Err(error)),
        };

        ran.record.files = match before.id == self.progress.base {
            true => self.changed.clone(),
            false => self.job.repo.changed_files(&before.id, &self.work.id).await?,
        };
        if let Some((_, question)) = &question {
            (ran.record.outcome, ran.record.questions) =
                (RunOutcome::Asked, vec![question.clone()]);
        }
        self.progress
            .sessions
            .extend(ran.session.clone().map(|session| (Role::Implementer, session)));
        self.events.push(ran.event());
        self.progress.runs += u32::from(!ran.is_free());
        let next = match question {
            Some((kind, text)) => Ok(Next::Ask { kind, text }),
            None => ran.result().map(|result| {
                if let Some(outcome) = self.outcome_of(result) {
                    self.advance(outcome);
                }
                Next::Continue
            }),
        };
        self.save(|_| Ok(()))?;
        self.workspace.lock().await.saved()?;
        self.job.after_run(&ran).await?;
        next
    }

    /// Runs the commands and the built-in checks. The bead hears all its failures at once.
    pub(super) async fn gate(&mut self) -> Result<Next> {
        let checks = Checks::new(&self.job, self.job.settings()?, self.gates()?);
        let checked =
            checks.tree(&mut *self.workspace.lock().await, &self.work.tree, &self.changed).await?;
        self.checkpoint(&checked.tree, None).await?;
        let mut failures = self.built_in_failures().await?;
        if let Judgement::Red(red) =
            checked.judge(&self.job, &self.task.accepted_red, &self.progress.base).await?
        {
            failures.extend(red);
        }
        if !failures.is_empty() && disk::wait_for_room(&self.job, || {}).await? {
            return Ok(Next::Continue);
        }
        Ok(Next::Advance(match failures.is_empty() {
            // A formatter can undo the whole of a change.
            true if self.changed.is_empty() && self.progress.no_change_reason.is_none() => {
                Outcome::Setback(Setback::NoChange)
            }
            true => Outcome::Done,
            false => Outcome::Setback(Setback::Gates { failures }),
        }))
    }

    /// Waits, without a slot, for a provider that can take the run, and for room on the disk.
    pub(super) async fn agent_for(&mut self, role: Role, stage: Stage) -> Result<Resolved> {
        disk::wait_for_room(&self.job, || self.seat.idle()).await?;
        self.job.available(&self.flight.request(&self.bead, role, stage), || self.seat.idle()).await
    }

    pub(super) fn facts(&self, stage: Stage) -> Result<Facts> {
        Facts::of_project(&self.job, stage)?.of_bead(
            &self.job,
            &self.task,
            &self.bead,
            &self.progress,
        )
    }

    pub(super) fn meta(&self) -> Value {
        json!({"unit": self.bead.work.unit, "title": self.bead.title, "round": self.progress.round})
    }

    fn outcome_of(&mut self, result: Yield<Implementation>) -> Option<Outcome> {
        let built = match result {
            Yield::Result(built) => built,
            Yield::Nothing(reason) => {
                return Some(Outcome::Setback(Setback::Unfinished { reason }));
            }
            Yield::Again => return None,
        };
        self.progress.summary = text::excerpt(built.summary.trim(), 4_000);
        if let Some(subject) = built.subject.filter(|subject| !subject.trim().is_empty()) {
            self.progress.subject = Some(text::headline(&subject, 100));
        }
        let reason = built
            .no_change_reason
            .filter(|reason| !reason.trim().is_empty() && self.changed.is_empty());
        self.progress.no_change_reason = reason.map(|reason| text::excerpt(&reason, 2_000));
        if self.changed.is_empty() && self.progress.no_change_reason.is_none() {
            return Some(Outcome::Setback(Setback::NoChange));
        }
        Some(Outcome::Done)
    }

    async fn built_in_failures(&self) -> Result<Vec<Verdict>, Error> {
        let mut unwaived = self.changed.clone();
        if let Some(seen) = self.progress.waived.get(SCOPE) {
            let since = self.job.repo.changed_files(seen, &self.work.id).await?;
            unwaived.retain(|path| since.contains(path));
        }
        let mut failures: Vec<_> =
            builtin::scope(&self.bead.work.file_scope, &unwaived).into_iter().collect();
        failures.extend(builtin::protected(
            &self.job.settings()?.config.limits.protected_paths,
            &self.changed,
        ));
        if !self.progress.conflicted.is_empty() {
            let marked = self
                .job
                .repo
                .with_conflict_markers(&self.work.tree, &self.progress.conflicted)
                .await?;
            failures.extend(builtin::markers(&marked));
        }
        Ok(failures)
    }
}
