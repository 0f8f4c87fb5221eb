//! A scratch home, workspace and state folder, and runs in them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use maverick_agents::{Ending, Inbox, Launch, Report, Secrets, Submit, login_paths, providers};
use maverick_core::config::{Config, SandboxBackend};
use maverick_core::{Environment, Error, Permission, Provider};
use maverick_sandbox::{Policy, Sandbox, is_credential};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::puppet::Script;

pub(crate) struct World {
    root: tempfile::TempDir,
    pub(crate) env: Environment,
    pub(crate) sandbox: Sandbox,
    pub(crate) cancel: CancellationToken,
    pub(crate) inbox: Inbox,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Outcome {
    summary: String,
    #[serde(default)]
    lines: Vec<u32>,
    note: Option<String>,
}

impl World {
    pub(crate) async fn new() -> Self {
        Self::under(SandboxBackend::Off).await
    }

    pub(crate) async fn under(backend: SandboxBackend) -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["home", "work", "temp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let home = root.path().join("home").display().to_string();
        let env =
            Environment::from_iter([("HOME", home), ("PATH", std::env::var("PATH").unwrap())]);
        let warden = vec![own_program().into(), "warden".into()];
        let sandbox = Sandbox::detect(warden, backend, &env).await.unwrap();
        let inbox = Inbox::start().await.unwrap();
        Self { root, env, sandbox, cancel: CancellationToken::new(), inbox }
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl ToString) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content.to_string()).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    pub(crate) fn json_lines(&self, path: &str) -> Vec<Value> {
        let text = self.read(path).unwrap_or_default();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A run of the scripted agent at `edit`.
    pub(crate) fn puppet(&self, script: &Script) -> Launch {
        self.puppet_as("puppet", script)
    }

    pub(crate) fn puppet_as(&self, name: &str, script: &Script) -> Launch {
        self.write("script.json", json!(script));
        self.write("heard.jsonl", "");
        let command = json!([own_program(), "puppet", self.root.path()]);
        let config = json!({"agent_providers": {name: {"command": command}}});
        self.launch(provider(config, name), Permission::Edit)
    }

    pub(crate) async fn play(&self, script: Script) -> Report {
        self.run(self.puppet(&script)).await
    }

    /// The parameters of each request of this method that the scripted agent got.
    pub(crate) fn heard(&self, method: &str) -> Vec<Value> {
        let requests = self.json_lines("heard.jsonl").into_iter();
        requests.filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
    }

    pub(crate) fn prompts(&self) -> Vec<String> {
        self.heard("session/prompt").iter().map(|it| text(&it["prompt"][0]["text"])).collect()
    }

    /// What the inbox answered to each call. An error begins with `!`.
    pub(crate) fn tool_replies(&self) -> Vec<String> {
        let lines = self.json_lines("heard.jsonl");
        let show = |reply: &Value| {
            let mark = if reply["isError"] == true { "!" } else { "" };
            format!("{mark}{}", text(&reply["content"][0]["text"]))
        };
        lines.iter().filter_map(|line| line.get("tool")).map(show).collect()
    }

    /// Paths under `ignored` may not be edited.
    pub(crate) fn launch(&self, provider: Provider, permission: Permission) -> Launch {
        let mut env = self.env.clone();
        env.retain(|name, _| !is_credential(name));
        let check = |outcome: &Outcome| match outcome.summary.is_empty() {
            true => Err(Error::usage("The summary is empty").hint("Say what changed")),
            false => Ok(()),
        };
        Launch {
            provider,
            model: None,
            effort: None,
            permission,
            workspace: self.path("work"),
            state_dir: self.path("state"),
            env,
            user_env: self.env.clone(),
            policy: Policy {
                writable: vec![self.path("work")],
                readable: vec![self.path("home")],
                hidden: login_paths(&self.env),
                temp: self.path("temp"),
                ..Policy::default()
            },
            bridge: own_program(),
            prompt: "Do the work.".into(),
            resume: None,
            meta: json!({"bead": "b-1"}),
            submit: Submit::new("submit_result", "Hands in the result.", check),
            tools: Vec::new(),
            may_edit: Arc::new(|path| async move { !path.starts_with("ignored") }.boxed()),
            transcript: self.path("runs/transcript.jsonl"),
            secrets: Secrets::of(&self.env),
            timeout: Duration::from_secs(240),
            silence: Duration::from_secs(120),
            steering: None,
        }
    }

    /// Boxing shows that a run can be spawned.
    pub(crate) async fn run(&self, launch: Launch) -> Report {
        maverick_agents::run(&self.sandbox, &self.inbox, launch, &self.cancel).boxed().await
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.root.disable_cleanup(true);
            eprintln!("Its files are kept in `{}`", self.root.path().display());
        }
    }
}

pub(crate) fn provider(config: Value, name: &str) -> Provider {
    let config: Config = serde_json::from_value(config).unwrap();
    providers(&config).unwrap().into_iter().find(|provider| provider.name == name).unwrap()
}

pub(crate) fn submitted(summary: &str) -> Ending {
    Ending::Submitted(json!({"summary": summary}))
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn own_program() -> PathBuf {
    std::env::current_exe().unwrap()
}
