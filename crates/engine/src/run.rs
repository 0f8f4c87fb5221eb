//! One run of one agent: resolved, allowed, confined and recorded. No agent starts any other way.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use maverick_agents::{
    Ending, Launch, Report, Resume, Setting, Submit, Tool, Trouble, TroubleKind,
};
use maverick_core::bead::Bead;
use maverick_core::config::{Choice, HookEvent};
use maverick_core::ledger::{Event, RunEnd, RunOutcome, RunStart};
use maverick_core::progress::Session;
use maverick_core::resolver::{self, Picked, Request, Resolved};
use maverick_core::{
    Environment, Error, ErrorKind, Permission, Result, Role, RunId, Stage, TaskName, Usage, scope,
};
use maverick_vcs::IgnoreRules;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Project;
use crate::checkout::task_file;
use crate::confine::Occupant;
use crate::job::Job;
use crate::settings::Settings;

/// An agent that prints nothing for this long has hung.
const SILENCE: Duration = Duration::from_mins(10);

/// What one run is to do.
pub(crate) struct Assignment<'a> {
    pub(crate) resolved: &'a Resolved,
    pub(crate) task: &'a TaskName,
    pub(crate) bead: Option<&'a Bead>,
    pub(crate) workspace: PathBuf,
    /// Absent for a run that edits nothing.
    pub(crate) ignored: Option<IgnoreRules>,
    pub(crate) prompt: String,
    /// An earlier session, and the shorter prompt that is enough for it.
    pub(crate) resume: Option<(Session, String)>,
    /// More keys for `_meta.maverick`.
    pub(crate) meta: Value,
    pub(crate) submit: Submit,
    pub(crate) tools: Vec<Tool>,
}

/// A run that has ended. Its caller completes `record`, and puts it in the ledger.
pub(crate) struct Ran {
    pub(crate) record: RunEnd,
    pub(crate) session: Option<Session>,
    ending: Ending,
    /// For the hooks.
    facts: Value,
}

impl Project {
    /// Refuses unless the provider is trusted, allowed, installed and fit for the level.
    pub(crate) fn resolve(&self, env: &Environment, request: &Request) -> Result<Resolved> {
        let settings = self.read_settings()?;
        let resolved = resolver::resolve(&settings.config, &settings.providers(env), request)?;
        self.require_consent(&settings)?;
        let provider = &resolved.provider;
        if maverick_agents::locate(provider, env).is_none() {
            let advice = maverick_agents::install_advice(provider, env);
            return Err(Error::failed(format!("Provider `{}` is not installed", provider.name))
                .cause(format!("`{}` is not on PATH", provider.command[0]))
                .hint(advice.unwrap_or_else(|| {
                    "Install it, or mend its `command` in `maverick.yaml`".into()
                })));
        }
        if request.role == Role::Implementer && resolved.permission == Permission::ReadOnly {
            return Err(Error::refused("A `read-only` run cannot build anything").hint(
                "Ask for `edit`, or check the work with `maverick agent run TASK --verify`",
            ));
        }
        Ok(resolved)
    }
}

impl Job {
    /// For a role that flags and routes have no say in.
    pub(crate) fn resolve(&self, role: Role, stage: Stage) -> Result<Resolved> {
        self.project
            .resolve(&self.env, &Request { role, stage, flags: &Choice::default(), bead: None })
    }

    pub(crate) async fn run_agent(&self, assignment: Assignment<'_>) -> Result<Ran> {
        let facts = facts(&assignment);
        let Assignment { resolved, task, bead, workspace, ignored, mut meta, .. } = assignment;
        let (role, provider) = (resolved.role, resolved.provider.name.clone());
        let settings = self.settings()?;
        meta["task"] = json!(task);
        meta["bead"] = json!(bead.map(|bead| &bead.id));
        meta["role"] = json!(role);
        let additions = self.hooks_allow(&settings, &facts).await?;
        let secrets = self.secrets(&settings);
        let complete =
            |prompt: &str| secrets.mask(&[&[prompt.to_owned()], &*additions].concat().join("\n\n"));

        let occupant = match resolved.permission {
            Permission::ReadOnly => Occupant::Reader,
            Permission::Edit => Occupant::Editor,
            Permission::Full => Occupant::Builder,
        };
        let confined = self.confine(&settings, &workspace, occupant).await?;
        let state_dir = match bead {
            Some(bead) => self.sessions_of(bead).join(format!("{role}-{provider}")),
            None => confined.scratch().join("state"),
        };
        let (run, transcript) = self.record_start(resolved, task)?;
        let resume = assignment.resume.filter(|(session, _)| session.provider == provider);
        let launch = Launch {
            provider: resolved.provider.clone(),
            model: resolved.model.as_ref().map(setting),
            effort: resolved.effort.as_ref().map(setting),
            permission: resolved.permission,
            workspace,
            state_dir,
            env: confined.env.clone(),
            user_env: Environment::clone(&self.env),
            policy: confined.policy.clone(),
            bridge: self.project.shared.programs.cli.clone(),
            prompt: complete(&assignment.prompt),
            resume: resume
                .map(|(session, prompt)| Resume { session: session.id, prompt: complete(&prompt) }),
            meta,
            submit: assignment.submit,
            tools: assignment.tools,
            may_edit: may_edit(ignored),
            transcript,
            secrets: secrets.clone(),
            timeout: resolved.timeout,
            silence: SILENCE,
            steering: None,
        };
        let (inbox, started) = (self.project.shared.inbox().await?, Instant::now());
        let report = maverick_agents::run(&confined.sandbox, inbox, launch, &self.cancel).await;
        let record = record(&settings, run, resolved, &report, started.elapsed());
        let session = report.session.map(|id| Session { provider, id });
        Ok(Ran { record, session, ending: report.ending, facts })
    }

    /// A read-only run for a task as a whole, tried twice if the agent gives no result.
    pub(crate) async fn consult<'a, T: DeserializeOwned>(
        &self,
        assign: impl Fn() -> Assignment<'a>,
    ) -> Result<T> {
        let mut reason = String::new();
        for _ in 0..2 {
            let ran = self.run_agent(assign()).await?;
            self.record(&ran.event())?;
            self.after_run(&ran).await?;
            match ran.result()? {
                Ok(result) => return Ok(result),
                Err(why) => reason = why,
            }
        }
        let role = assign().resolved.role;
        Err(Error::failed(format!("The {role} gave no result"))
            .cause(reason)
            .hint("Try again, or choose another model with `maverick agent stage`"))
    }

    /// Tells the hooks, and the person, once the run is in the ledger.
    pub(crate) async fn after_run(&self, ran: &Ran) -> Result<()> {
        for warning in &ran.record.warnings {
            self.notice(format!("warning: {warning}"))?;
        }
        let mut facts = ran.facts.clone();
        facts["result"] = json!(ran.record);
        self.tell_hooks(&*self.settings()?, HookEvent::AfterAgentRun, &facts).await
    }

    /// Holds the state of a bead's providers until the bead is done.
    pub(crate) fn sessions_of(&self, bead: &Bead) -> PathBuf {
        self.project.shared.home.sessions(&self.project.key).join(bead.id.safe_name())
    }

    fn record_start(&self, resolved: &Resolved, task: &TaskName) -> Result<(RunId, PathBuf)> {
        let checkout = self.project.checkout()?;
        let ignore = task_file(task, "runs/.gitignore");
        if !checkout.exists(&ignore) {
            checkout.write(&ignore, "*\n")?;
        }
        let provider = resolved.provider.name.clone();
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.9fZ");
        let transcript =
            task_file(task, &format!("runs/{time}-{}.jsonl", maverick_core::text::slug(&provider)));
        let value = |picked: &Option<Picked>| picked.as_ref().map(|picked| picked.value.clone());
        let run = self.record(&Event::RunStarted(RunStart {
            role: resolved.role,
            provider,
            model: value(&resolved.model),
            effort: value(&resolved.effort),
            permission: resolved.permission,
            transcript: transcript.clone(),
        }))?;
        Ok((RunId(run), checkout.path(&transcript)))
    }
}

impl Ran {
    pub(crate) fn event(&self) -> Event {
        Event::RunEnded(self.record.clone())
    }

    /// What was submitted, or why the agent gave nothing. An error is no fault of the agent's.
    pub(crate) fn result<T: DeserializeOwned>(&self) -> Result<Result<T, String>> {
        match &self.ending {
            Ending::Submitted(value) => Ok(Ok(T::deserialize(value)?)),
            Ending::Failed(_) | Ending::Silent => Ok(Err(self.record.summary.clone())),
            Ending::Trouble(trouble) => Err(trouble_error(&self.record.provider, trouble)),
            Ending::Stopped => Err(Error::interrupted()),
        }
    }
}

fn trouble_error(provider: &str, trouble: &Trouble) -> Error {
    let (kind, what, hint) = match trouble.kind {
        TroubleKind::Login => {
            (ErrorKind::Waiting, "is not logged in", "Log in with its own program")
        }
        TroubleKind::Limit => (ErrorKind::Failed, "has reached a limit", "Wait for its reset"),
        TroubleKind::Outage => (ErrorKind::Failed, "is unavailable", "Wait a few minutes"),
        TroubleKind::Setup => {
            (ErrorKind::Failed, "cannot start", "Check it with `maverick doctor`")
        }
    };
    Error::new(kind, format!("Provider `{provider}` {what}"))
        .cause(&trouble.words)
        .hint(format!("{hint}, then run the same command again. No work is lost"))
}

fn setting(picked: &Picked) -> Setting {
    Setting { value: picked.value.clone(), required: picked.setting.is_some() }
}

/// An ignored file would escape the checkpoint and the reviewer, yet reach the gates.
fn may_edit(ignored: Option<IgnoreRules>) -> maverick_agents::MayEdit {
    Arc::new(move |path: PathBuf| {
        let ignored = ignored.clone();
        async move { is_editable(ignored.as_ref(), &path).await }.boxed()
    })
}

async fn is_editable(ignored: Option<&IgnoreRules>, path: &Path) -> bool {
    match ignored {
        Some(rules) => {
            !scope::is_ours(&path.to_string_lossy()) && rules.ignores(path).await == Ok(false)
        }
        None => false,
    }
}

/// The run as hooks see it.
fn facts(assignment: &Assignment) -> Value {
    let Assignment { resolved, task, bead, .. } = assignment;
    json!({
        "task": task,
        "bead": bead.map(|bead| &bead.id),
        "title": bead.map(|bead| &bead.title),
        "fileScope": bead.map(|bead| &bead.work.file_scope),
        "role": resolved.role,
        "stage": resolved.stage,
        "provider": resolved.provider.name,
        "model": resolved.model.as_ref().map(|model| &model.value),
        "effort": resolved.effort.as_ref().map(|effort| &effort.value),
        "permission": resolved.permission,
        "workspace": assignment.workspace.to_string_lossy(),
        "prompt": assignment.prompt,
    })
}

fn record(
    settings: &Settings,
    run: RunId,
    resolved: &Resolved,
    report: &Report,
    time: Duration,
) -> RunEnd {
    let (outcome, summary) = match &report.ending {
        Ending::Submitted(value) => {
            (RunOutcome::Submitted, value["summary"].as_str().unwrap_or_default())
        }
        Ending::Failed(reason) => (RunOutcome::Failed, reason.as_str()),
        Ending::Silent => (RunOutcome::Failed, "It went silent, and was stopped"),
        Ending::Trouble(trouble) => (RunOutcome::ProviderTrouble, trouble.words.as_str()),
        Ending::Stopped => (RunOutcome::Stopped, ""),
    };
    let provider = resolved.provider.name.clone();
    let prices = &settings.config.runtime.prices;
    let price = report.model.iter().chain([&provider]).find_map(|key| prices.get(key));
    let cost_usd = report.usage.cost_usd.or_else(|| price?.of(&report.usage));
    RunEnd {
        run,
        role: resolved.role,
        provider,
        model: report.model.clone(),
        outcome,
        summary: maverick_core::text::excerpt(summary, 4_000),
        seconds: time.as_secs_f64(),
        usage: Usage { cost_usd, ..report.usage },
        files: Vec::new(),
        questions: Vec::new(),
        warnings: report.denied.clone(),
    }
}
