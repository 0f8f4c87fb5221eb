//! One run of one agent: resolved, allowed, confined and recorded. No agent starts any other way.

mod budget;
mod control;
mod parking;
mod pool;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use maverick_agents::{Ending, Launch, Report, Resume, Setting, Submit, Tool, TroubleKind};
use maverick_core::bead::Bead;
use maverick_core::config::HookEvent;
use maverick_core::ledger::{Event, RunEnd, RunOutcome, RunStart};
use maverick_core::progress::Session;
use maverick_core::resolver::{self, Picked, Request, Resolved};
use maverick_core::{Environment, Error, Permission, Result, Role, RunId, TaskName, Usage, scope};
use maverick_vcs::IgnoreRules;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::budget::midnight;
pub(crate) use self::control::LiveRuns;
pub use self::control::RunView;
pub use self::parking::Parked;
pub(crate) use self::parking::{Parking, back_off, sleep_until};
pub(crate) use self::pool::AgentPool;
use crate::Project;
use crate::checkout::task_file;
use crate::confine::Occupant;
use crate::job::Job;
use crate::prompts::material;
use crate::settings::Settings;

/// Minutes without output after which an agent has hung.
const SILENCE: f64 = 10.0;

/// What one run is to do.
pub(crate) struct Assignment<'a> {
    pub(crate) resolved: Resolved,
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

/// What came of a run.
pub(crate) enum Yield<T> {
    Result(T),
    /// By the agent's own fault, for this reason.
    Nothing(String),
    /// The provider was in trouble or went silent. That says nothing about the work: run again.
    Again,
}

impl Project {
    /// Refuses unless the provider is trusted, allowed, installed and fit for the level.
    pub(crate) fn resolve(&self, env: &Environment, request: &Request) -> Result<Resolved> {
        let settings = self.settings_in_force()?;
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
    pub(crate) async fn run_agent(&self, assignment: Assignment<'_>) -> Result<Ran> {
        let facts = facts(&assignment);
        let Assignment { resolved, task, bead, workspace, ignored, mut meta, .. } = assignment;
        let (role, provider) = (resolved.role, resolved.provider.name.clone());
        let (settings, shared, resolved) = (self.settings()?, &self.project.shared, &resolved);
        meta["task"] = json!(task);
        meta["bead"] = json!(bead.map(|bead| &bead.id));
        meta["role"] = json!(role);
        meta["provider"] = json!(provider);
        let mut additions = self.hooks_allow(&settings, &facts).await?;
        let secrets = self.secrets(&settings);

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
        let inbox = shared.inbox().await?;
        let _place = self
            .unless_stopped(shared.agents.enter(settings.want(&self.project.key, &provider)))
            .await?;
        let (run, transcript) = self.record_start(&settings, resolved, task)?;
        self.go_on();
        let (_listed, steering) = self.project.runs.list(run, self);
        if let Some(bead) = bead {
            // A person may have steered while the run waited for its turn.
            let latest = self.project.store.read(|db| db.bead(&bead.id))?.comments;
            let late = latest.iter().skip(bead.comments.len());
            additions.extend(
                late.map(|comment| {
                    format!("A person has just added:\n\n{}", material(&comment.text))
                }),
            );
        }
        let complete =
            |prompt: &str| secrets.mask(&[&[prompt.to_owned()], &*additions].concat().join("\n\n"));
        let resume = assignment.resume.filter(|(session, _)| session.provider == provider);
        let launch = Launch {
            provider: resolved.provider.clone(),
            model: resolved.model.as_ref().map(setting),
            effort: resolved.effort.as_ref().map(setting),
            permission: resolved.permission,
            workspace,
            state_dir,
            env: confined.env.clone(),
            user_env: Environment::clone(&self.env()),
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
            silence: Duration::from_secs_f64(
                settings.config.runtime.silence_minutes.unwrap_or(SILENCE) * 60.0,
            ),
            steering: Some(steering),
        };
        let started = Instant::now();
        let report = maverick_agents::run(&confined.sandbox, inbox, launch, &self.cancel).await;
        match &report.ending {
            Ending::Trouble(trouble) if trouble.kind != TroubleKind::Setup => {
                shared.parking.park(&provider, trouble)
            }
            Ending::Submitted(_) => shared.parking.recovered(&provider),
            _ => {}
        }
        let record = record(&settings, run, resolved, &report, started.elapsed());
        let session = report.session.map(|id| Session { provider, id });
        Ok(Ran { record, session, ending: report.ending, facts })
    }

    /// A read-only run that belongs to no flight, tried twice if the agent gives no result.
    pub(crate) async fn consult<'a, T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        assign: impl Fn(Resolved) -> Assignment<'a>,
    ) -> Result<T> {
        let mut tried = false;
        loop {
            let ran = self.run_agent(assign(self.available(&request, || {}).await?)).await?;
            self.record(&ran.event())?;
            self.after_run(&ran).await?;
            match ran.result()? {
                Yield::Result(result) => return Ok(result),
                _ if ran.is_free() || !std::mem::replace(&mut tried, true) => {}
                _ => {
                    return Err(Error::failed(format!("The {} gave no result", request.role))
                        .cause(ran.record.summary)
                        .hint("Try again, or choose another model with `maverick agent stage`"));
                }
            }
        }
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

    fn record_start(
        &self,
        settings: &Settings,
        resolved: &Resolved,
        task: &TaskName,
    ) -> Result<(RunId, PathBuf)> {
        let checkout = self.project.checkout()?;
        checkout.keep_out_of_git(task)?;
        let provider = resolved.provider.name.clone();
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.9fZ");
        let transcript =
            task_file(task, &format!("runs/{time}-{}.jsonl", maverick_core::text::slug(&provider)));
        let value = |picked: &Option<Picked>| picked.as_ref().map(|picked| picked.value.clone());
        let event = Event::RunStarted(RunStart {
            role: resolved.role,
            provider,
            model: value(&resolved.model),
            effort: value(&resolved.effort),
            permission: resolved.permission,
            transcript: transcript.clone(),
        });
        let run = self.project.store.write(|db| {
            budget::check(db, settings, task)?;
            db.append(&self.subject, &event)
        })?;
        Ok((RunId(run), checkout.path(&transcript)))
    }
}

impl Ran {
    pub(crate) fn event(&self) -> Event {
        Event::RunEnded(self.record.clone())
    }

    /// Whether the run counts against nobody: it was stopped, or its provider failed before it had
    /// done anything.
    pub(crate) fn is_free(&self) -> bool {
        let did_nothing =
            self.record.files.is_empty() && self.record.usage.output_tokens.unwrap_or(0) == 0;
        self.ending == Ending::Stopped || matches!(self.ending, Ending::Trouble(_)) && did_nothing
    }

    pub(crate) fn result<T: DeserializeOwned>(&self) -> Result<Yield<T>> {
        match &self.ending {
            Ending::Submitted(value) => Ok(Yield::Result(T::deserialize(value)?)),
            Ending::Failed(reason) => Ok(Yield::Nothing(reason.clone())),
            Ending::Trouble(trouble) if trouble.kind == TroubleKind::Setup => {
                Err(Error::failed(format!("Provider `{}` {}", self.record.provider, parking::reason(trouble.kind)))
                    .cause(&trouble.words)
                    .hint("Check it with `maverick doctor --prompt`, and run the command again. No work is lost"))
            }
            Ending::Trouble(_) | Ending::Silent => Ok(Yield::Again),
            Ending::Stopped => Err(Error::interrupted()),
        }
    }
}

impl Settings {
    pub(crate) fn pool_size(&self) -> usize {
        self.own.parallel.max_total_agents.map_or(pool::DEFAULT_SIZE, Into::into)
    }

    fn want(&self, project: &str, provider: &str) -> pool::Want {
        let all = self.config.agent_providers.iter().chain(&self.own.agent_providers);
        let caps = all
            .filter(|(name, _)| maverick_core::canonical_name(name) == provider)
            .filter_map(|(_, p)| p.max_agents);
        let provider_cap = caps.min().map_or(usize::MAX, Into::into);
        pool::Want {
            project: project.to_owned(),
            provider: provider.to_owned(),
            pool_size: self.pool_size(),
            provider_cap,
        }
    }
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
