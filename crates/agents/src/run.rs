//! A run from start to end: its set-up, its limits and its report.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use maverick_core::text::{excerpt, quoted};
use maverick_core::{Error, Permission, Protocol, Result};
use maverick_sandbox::Sandbox;
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::acp::{Conversation, Session};
use crate::builtin::Habits;
use crate::inbox::{Desk, change_tools, folder_tool, read_tools};
use crate::login::SharedLogin;
use crate::process::{Ear, Program};
use crate::setup::{Setup, Wish};
use crate::transcript::Transcript;
use crate::workspace::Workspace;
use crate::{
    Ending, Inbox, Launch, Offer, Probe, Report, Secrets, Submit, Tool, TroubleKind, builtin, plain,
};

/// After a submission, an agent may be silent this long, and take this long in all.
const PARTING_SILENCE: Duration = Duration::from_secs(15);
const PARTING_TIME: Duration = Duration::from_secs(120);

const PROBE_TIME: Duration = Duration::from_secs(60);
const LOGIN_CHECKS: Duration = Duration::from_millis(250);

/// Runs an agent until it has submitted or cannot. No process and no tool call outlives this.
pub async fn run(
    sandbox: &Sandbox,
    inbox: &Inbox,
    mut launch: Launch,
    cancel: &CancellationToken,
) -> Report {
    let secrets = std::mem::take(&mut launch.secrets);
    let transcript = match Transcript::create(&launch.transcript, secrets) {
        Ok(transcript) => Arc::new(transcript),
        Err(error) => return Ending::setup(&error.context("Cannot write the transcript")).into(),
    };
    let start = json!({
        "provider": launch.provider.name, "permission": launch.permission, "meta": launch.meta,
    });
    transcript.record("start", start);
    let report = attend(sandbox, inbox, launch, cancel, Ear::new(transcript.clone())).await;
    let mut report = report.unwrap_or_else(|error| Ending::setup(&error).into());
    mask(&mut report, &transcript.secrets());
    transcript.end(&report);
    report
}

/// Opens a session without a prompt, to learn what the agent offers.
pub async fn probe(sandbox: &Sandbox, inbox: &Inbox, bridge: &Path, probe: Probe) -> Result<Offer> {
    if probe.provider.protocol == Protocol::Command {
        return Ok(Offer::default());
    }
    let level = probe.provider.levels.first().copied().unwrap_or(Permission::ReadOnly);
    let wish = Wish { level, model: None, effort: None, tools: Vec::new(), timeout: PROBE_TIME };
    let mut setup = Setup::new(&probe, wish, Secrets::of(&probe.user_env))?;
    let ear = Ear::new(Arc::default());
    *ear.transcript.secrets() = setup.secrets.clone();
    let submit =
        Submit::new("submit_nothing", "Not to be called.", |_: &Map<String, Value>| Ok(()));
    let pass = inbox.admit(Arc::new(Desk::new(
        submit,
        Vec::new(),
        builtin::habits(&probe.provider).patience,
        ear.transcript.clone(),
    )));
    let mut program = Program::new(sandbox, &probe, &setup)?;
    program.allow_program(bridge);
    let mut session = Session::start(&program, &setup, &ear)?;
    let offer = timeout(PROBE_TIME, session.probe(&setup, (&pass, bridge))).await;
    pass.close().await;
    session.close().await;
    setup.login.iter_mut().for_each(|login| reconcile(login, &ear.transcript));
    let words = match offer {
        Ok(Ok(offer)) => return Ok(offer),
        Ok(Err(Ending::Trouble(trouble))) => setup.secrets.mask(&trouble.words),
        _ => "It did not answer within a minute".to_owned(),
    };
    Err(Error::failed(format!("Provider `{}` opens no session", probe.provider.name)).cause(words))
}

async fn attend(
    sandbox: &Sandbox,
    inbox: &Inbox,
    launch: Launch,
    cancel: &CancellationToken,
    ear: Ear,
) -> Result<Report> {
    let Launch { provider, workspace, state_dir, env, user_env, policy, .. } = launch;
    let site = Probe { provider, workspace, state_dir, env, user_env, policy };
    let (level, provider) = (launch.permission, &site.provider);
    if !provider.levels.contains(&level) {
        return Err(Error::refused(format!(
            "Provider `{}` cannot honour `{level}`",
            provider.name
        ))
        .hint(format!("It offers {}", quoted(&provider.levels))));
    }
    if cancel.is_cancelled() {
        return Ok(Ending::Stopped.into());
    }
    let habits = builtin::habits(provider);
    let guarded = if level < Permission::Full { habits.runs_code_from } else { &[] };
    let workspace = Arc::new(Workspace::open(&site.workspace, launch.may_edit, guarded)?);
    let tools = [launch.tools, file_tools(habits, level, &workspace)].concat();
    let desk = Arc::new(Desk::new(launch.submit, tools, habits.patience, ear.transcript.clone()));
    let tools = desk.specs().map(|spec| spec.name).collect();
    let wish =
        Wish { level, model: launch.model, effort: launch.effort, tools, timeout: launch.timeout };
    let secrets = ear.transcript.secrets().clone();
    let mut setup = Setup::new(&site, wish, secrets)?;
    *ear.transcript.secrets() = setup.secrets.clone();
    let mut program = Program::new(sandbox, &site, &setup)?;
    let mut login = setup.login.take();

    // A plain command has nothing to say until it is done.
    let silence = if provider.protocol == Protocol::Acp { launch.silence } else { Duration::MAX };
    let interruption = async {
        tokio::select! {
            () = cancel.cancelled() => Ending::Stopped,
            () = sleep(launch.timeout) => {
                let limit = SignedDuration::try_from(launch.timeout).unwrap_or(SignedDuration::MAX);
                Ending::Failed(format!("The agent did not finish within {limit:#}"))
            }
            () = fall_silent(&ear, &desk, silence) => Ending::Silent,
            never = follow_login(&mut login, &ear.transcript) => match never {},
        }
    };
    let mut report = match provider.protocol {
        Protocol::Command => {
            let task = plain::Task { prompt: &launch.prompt, meta: &launch.meta, desk: &desk };
            task.run(program, &setup, &ear, interruption).await
        }
        Protocol::Acp => {
            let pass = inbox.admit(desk.clone());
            ear.transcript.secrets().add(&pass.token);
            program.allow_program(&launch.bridge);
            let conversation = Conversation {
                setup: &setup,
                desk: &desk,
                workspace: &workspace,
                pass: &pass,
                bridge: &launch.bridge,
                prompt: launch.prompt,
                resume: launch.resume,
                meta: launch.meta,
                steering: launch.steering,
            };
            let report =
                conversation.hold(Session::start(&program, &setup, &ear)?, interruption).await;
            pass.close().await;
            report
        }
    };

    // It counts even if the agent then died or hung.
    if let Some(result) = desk.take_submission().filter(|_| report.ending != Ending::Stopped) {
        report.ending = Ending::Submitted(result);
    }
    report.denied = workspace.denied();
    if let Some(login) = &mut login {
        reconcile(login, &ear.transcript);
        if let Ending::Trouble(trouble) = &mut report.ending
            && trouble.kind == TroubleKind::Login
            && login.overtaken
        {
            trouble.kind = TroubleKind::Outage;
        }
    }
    Ok(report)
}

/// What an agent needs for ordinary work without a shell.
fn file_tools(habits: Habits, level: Permission, workspace: &Arc<Workspace>) -> Vec<Tool> {
    let mut tools = Vec::new();
    if habits.reads_by_shell && level < Permission::Full {
        tools.extend(read_tools(workspace));
    }
    if level >= Permission::Edit {
        tools.extend(change_tools(workspace));
        tools.extend(habits.needs_folders.then(|| folder_tool(workspace)));
    }
    tools
}

/// Returns when the agent has been silent for too long, or lingers after it has submitted.
async fn fall_silent(ear: &Ear, desk: &Desk, limit: Duration) {
    let mut calls = desk.busy.subscribe();
    let mut last_call = Instant::now();
    loop {
        let left = if *calls.borrow_and_update() > 0 {
            Duration::MAX
        } else if desk.has_submission() {
            let in_all = PARTING_TIME.saturating_sub(last_call.elapsed());
            limit.min(PARTING_SILENCE).saturating_sub(ear.silence()).min(in_all)
        } else {
            limit.saturating_sub(ear.silence())
        };
        if left.is_zero() {
            return;
        }
        if timeout(left, calls.changed()).await.is_ok() {
            ear.stir();
            last_call = Instant::now();
        }
    }
}

/// A refresh token works once, so other runs must soon see the one that replaces it.
async fn follow_login(
    login: &mut Option<SharedLogin>,
    transcript: &Transcript,
) -> std::convert::Infallible {
    let Some(login) = login else { return std::future::pending().await };
    loop {
        sleep(LOGIN_CHECKS).await;
        reconcile(login, transcript);
    }
}

fn reconcile(login: &mut SharedLogin, transcript: &Transcript) {
    match login.reconcile() {
        Ok(true) => login.add_tokens_to(&mut transcript.secrets()),
        Ok(false) => {}
        Err(error) => tracing::warn!(%error, "A renewed login cannot be passed on"),
    }
}

/// Texts are cut short only once they are masked, or half a secret could remain.
fn mask(report: &mut Report, secrets: &Secrets) {
    let words = match &mut report.ending {
        Ending::Failed(reason) => Some(reason),
        Ending::Trouble(trouble) => Some(&mut trouble.words),
        Ending::Submitted(result) => {
            secrets.mask_json(result);
            None
        }
        Ending::Silent | Ending::Stopped => None,
    };
    let names = [&mut report.session, &mut report.model, &mut report.effort].into_iter().flatten();
    for text in words.into_iter().chain(names).chain(&mut report.denied) {
        *text = excerpt(&secrets.mask(text), 3000);
    }
}
