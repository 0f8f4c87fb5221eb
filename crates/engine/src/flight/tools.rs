//! The inbox tools of an implementer, beyond the one that it submits with.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use maverick_agents::Tool;
use maverick_core::bead::Bead;
use maverick_core::inbox::{Ask, AskKind};
use maverick_core::progress::{Progress, REVIEW};
use maverick_core::task::Task;
use maverick_core::verdict::{SCOPE, Verdict};
use maverick_core::{Error, Oid, Result, lock, scope, text};
use maverick_gates::Gate;
use maverick_vcs::{Author, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::journey::Journey;
use crate::checks::{Checked, Checks, Judgement};
use crate::inbox;
use crate::job::Job;

/// Assumptions, and follow-ups, that one bead may put before a person.
const MAX_NOTES: usize = 10;
const MAX_TEXT: usize = 8_000;

/// What an implementer's tools work on during one run.
#[derive(Clone)]
pub(super) struct Desk(Arc<Run>);

struct Run {
    /// Cancelling it ends the run, and whatever its tools have started.
    job: Job,
    task: Task,
    bead: Bead,
    base: Oid,
    gates: Vec<Gate>,
    has_objections: bool,
    workspace: Arc<tokio::sync::Mutex<Workspace>>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    ticked: BTreeSet<usize>,
    assumptions: Vec<String>,
    question: Option<(AskKind, String)>,
}

#[derive(Deserialize, JsonSchema)]
struct RunChecks {
    /// Runs only the test with this name, or the tests in this file.
    #[serde(default)]
    test: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct RunCommand {
    /// The command's name in the project's settings.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Tick {
    /// The criterion's number, from 1.
    number: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    /// The question in one line, then the options that you see and what you would choose.
    question: String,
}

#[derive(Deserialize, JsonSchema)]
struct Assumption {
    /// What you took for granted in one line, then why.
    assumption: String,
}

#[derive(Deserialize, JsonSchema)]
struct Dispute {
    /// The name of the check, such as `test` or `verify-1`.
    check: String,
    /// Why the check is wrong, and not the code.
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct FollowUp {
    /// The work, as a commit subject.
    title: String,
    /// What you noticed and where, for an agent that has not seen it.
    #[serde(default)]
    description: String,
}

impl Desk {
    pub(super) fn new(journey: &Journey) -> Result<Self> {
        let (ticked, assumptions) =
            (journey.progress.ticked.clone(), journey.progress.assumptions.clone());
        Ok(Self(Arc::new(Run {
            job: journey.job.cancellable(),
            task: journey.task.clone(),
            bead: journey.bead.clone(),
            base: journey.progress.base.clone(),
            gates: journey.gates()?,
            has_objections: !journey.progress.objections.is_empty(),
            workspace: journey.workspace.clone(),
            notes: Mutex::new(Notes { ticked, assumptions, question: None }),
        })))
    }

    pub(super) fn job(&self) -> &Job {
        &self.0.job
    }

    /// Ends what the tools have started, and hands over their notes and any question.
    pub(super) fn close(&self, progress: &mut Progress) -> Option<(AskKind, String)> {
        self.0.job.cancel.cancel();
        let notes = std::mem::take(&mut *lock(&self.0.notes));
        (progress.ticked, progress.assumptions) = (notes.ticked, notes.assumptions);
        notes.question
    }

    pub(super) fn tools(&self) -> Vec<Tool> {
        let mut tools = vec![
            self.tool("run_checks", "Runs the project's checks and the bead's verification commands on a copy of your files.", Run::run_checks),
            self.tool("tick_criterion", "Marks one acceptance criterion as met.", Run::tick),
            self.tool("record_assumption", "Tells a person of a choice that you made. You go on working.", Run::assume),
            self.tool("ask_human", "Asks a person. This run ends at once, your files are kept, and work goes on after the answer.", Run::ask),
            self.tool("dispute", "Tells a person that a check is wrong. This run ends at once, and your files are kept.", Run::dispute),
            self.tool("file_follow_up", "Proposes work outside this bead. A person decides on it later.", Run::follow_up),
        ];
        if self.0.job.settings().is_ok_and(|settings| !settings.config.commands.is_empty()) {
            tools.push(self.tool(
                "run_command",
                "Runs one of the project's named commands on your files.",
                Run::run_command,
            ));
        }
        tools
    }

    fn tool<A, F>(
        &self,
        name: &'static str,
        description: &'static str,
        handler: fn(Arc<Run>, A) -> F,
    ) -> Tool
    where
        A: serde::de::DeserializeOwned + JsonSchema + 'static,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        let run = self.0.clone();
        // As a task of its own, a call is never dropped in the middle of a git command.
        Tool::new(name, description, move |arguments| {
            let call = tokio::spawn(handler(run.clone(), arguments));
            async move { call.await? }
        })
    }
}

impl Run {
    /// In a second workspace, so that the agent cannot change the tree that a verdict is for.
    async fn run_checks(self: Arc<Self>, arguments: RunChecks) -> Result<String> {
        let job = &self.job;
        let gates = match arguments.test.filter(|test| !test.is_empty()) {
            None => self.gates.clone(),
            Some(test) => match self.gates.iter().find(|gate| gate.name == "test") {
                Some(gate) => vec![gate.narrowed(&test)?],
                None => return Err(Error::usage("This project has no test command")),
            },
        };
        if gates.is_empty() {
            return Ok("This project has no checks to run.".to_owned());
        }
        let tree = self.lock_workspace().await?.snapshot(|path| !scope::is_ours(path)).await?;
        let work = job.repo.commit_tree(&tree, &[&self.base], "Checks", Author::Maverick).await?;
        let changed = job.repo.changed_files(&self.base, &work.id).await?;
        let checks = Checks::new(job, job.settings()?, gates);
        let checked = checks.tree(&mut job.workspace(&work.id).await?, &tree, &changed).await?;
        let passed = text::quoted(checked.passes().map(|verdict| &verdict.gate));
        Ok(match checked.judge(job, &self.task.accepted_red, &self.base).await? {
            Judgement::Clear { verified: true } => format!("All checks pass: {passed}."),
            Judgement::Clear { verified: false } => {
                "Nothing fails that did not fail before your change.".to_owned()
            }
            Judgement::Red(failures) => {
                failures.iter().map(describe).collect::<Vec<_>>().join("\n\n")
            }
        })
    }

    async fn run_command(self: Arc<Self>, RunCommand { name }: RunCommand) -> Result<String> {
        let settings = self.job.settings()?;
        let commands = &settings.config.commands;
        let command = commands.get(&name).ok_or_else(|| {
            Error::usage(format!("There is no command `{name}`"))
                .hint(format!("There are {}", text::quoted(commands.keys())))
        })?;
        let gate = Gate::new(&settings.config, &format!("command {name}"), command.clone());
        let checks = Checks::new(&self.job, settings.clone(), Vec::new());
        let mut workspace = self.lock_workspace().await?;
        let mut checked =
            Checked::unchecked(workspace.snapshot(|path| !scope::is_ours(path)).await?);
        checks.ensure_installed(&mut workspace, &mut checked).await?;
        let verdict = match checked.failures().pop() {
            Some(install) => install,
            None => checks.execute(&workspace, &gate).await?.0,
        };
        Ok(if verdict.passed {
            format!("`{name}` succeeded.")
        } else {
            text::excerpt(&describe(&verdict), MAX_TEXT)
        })
    }

    async fn tick(self: Arc<Self>, Tick { number }: Tick) -> Result<String> {
        let checklist = self.bead.checklist();
        let item =
            number.checked_sub(1).and_then(|index| checklist.get(index)).ok_or_else(|| {
                Error::usage(format!(
                    "There is no criterion {number}: the bead has {}",
                    checklist.len()
                ))
            })?;
        if lock(&self.notes).ticked.insert(number) {
            self.job.notice(format!(
                "ticked {number} of {}: {}",
                checklist.len(),
                text::headline(item, 120)
            ))?;
        }
        Ok("Ticked.".to_owned())
    }

    async fn assume(self: Arc<Self>, Assumption { assumption }: Assumption) -> Result<String> {
        let assumption = prose("assumption", &assumption)?;
        let assumptions = &mut lock(&self.notes).assumptions;
        if assumptions.len() >= MAX_NOTES {
            return Err(Error::usage("This bead has enough assumptions")
                .hint("Put the rest in your summary"));
        }
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
        Ok("Recorded. Go on with the work.".to_owned())
    }

    async fn ask(self: Arc<Self>, Question { question }: Question) -> Result<String> {
        self.turn_to_person(AskKind::Question, prose("question", &question)?)
    }

    async fn dispute(self: Arc<Self>, Dispute { check, reason }: Dispute) -> Result<String> {
        let names = self.gates.iter().map(|gate| gate.name.as_str()).chain([SCOPE]);
        let names: Vec<_> = names.chain(self.has_objections.then_some(REVIEW)).collect();
        if !names.contains(&check.as_str()) {
            return Err(Error::usage("There is no such check to dispute")
                .hint(format!("There are {}", text::quoted(names))));
        }
        let text = format!("The agent disputes `{check}`: {}", prose("reason", &reason)?);
        self.turn_to_person(AskKind::Dispute { check }, text)
    }

    async fn follow_up(
        self: Arc<Self>,
        FollowUp { title, description }: FollowUp,
    ) -> Result<String> {
        let title = text::headline(&prose("title", &title)?, 160);
        let (about, kind) =
            (Some(self.bead.id.clone()), AskKind::FollowUp { title: title.clone() });
        self.job.project.store.write(|db| {
            let waiting = inbox::waiting(db, about.as_ref())?;
            let filed: Vec<_> = waiting.iter().filter_map(|human| human.ask.as_ref()).collect();
            if filed.len() >= MAX_NOTES {
                return Err(Error::usage("This bead has enough follow-ups")
                    .hint("Put the rest in your summary"));
            }
            if filed.iter().all(|ask| ask.kind != kind) {
                let ask = Ask { task: self.task.name.clone(), about, change: None, kind };
                let description = text::excerpt(&description, MAX_TEXT);
                inbox::ask(
                    db,
                    &self.job.subject,
                    Some(&self.task.epic),
                    ask,
                    &format!("Follow-up: {title}"),
                    &description,
                )?;
            }
            Ok("Filed. Leave that work alone, and go on with the bead.".to_owned())
        })
    }

    fn turn_to_person(&self, kind: AskKind, text: String) -> Result<String> {
        lock(&self.notes).question.get_or_insert((kind, text));
        self.job.cancel.cancel();
        Ok("A person will be asked. This run ends now.".to_owned())
    }

    /// Fails once the run has ended, when the workspace is no longer its own.
    async fn lock_workspace(&self) -> Result<tokio::sync::MutexGuard<'_, Workspace>> {
        self.job.unless_stopped(self.workspace.lock()).await
    }
}

fn describe(failure: &Verdict) -> String {
    format!("`{}` failed: {}\n{}", failure.gate, failure.command, failure.output)
}

fn prose(field: &str, text: &str) -> Result<String> {
    match text.trim() {
        "" => Err(Error::usage(format!("`{field}` is empty"))),
        text => Ok(text::excerpt(text, MAX_TEXT)),
    }
}
