//! Settings. `maverick.yaml`, `.maverick/config.json` and the user's own file share one type.

mod budget;
mod command;
mod layers;
mod runtime;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::budget::{Budget, Loop};
pub use self::command::CommandLine;
pub use self::layers::{Layer, merge};
pub use self::runtime::{Choice, Matcher, Price, Route, Runtime};
use crate::{Permission, Protocol};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub project_type: Option<String>,
    /// Free text for prompts.
    pub project_conventions: Option<String>,
    #[serde(deserialize_with = "section")]
    pub validation: Validation,
    #[serde(deserialize_with = "section")]
    pub agent_providers: BTreeMap<String, ProviderConfig>,
    /// By workflow, then by role.
    #[serde(deserialize_with = "section")]
    pub actors: BTreeMap<String, BTreeMap<String, Actor>>,
    #[serde(deserialize_with = "section")]
    pub parallel: Parallel,
    #[serde(deserialize_with = "section")]
    pub workspace: WorkspaceConfig,
    /// Commands that an agent at `edit` may run by name, such as a code generator.
    #[serde(deserialize_with = "section")]
    pub commands: BTreeMap<String, CommandLine>,
    #[serde(deserialize_with = "section")]
    pub sandbox: SandboxConfig,
    #[serde(deserialize_with = "section")]
    pub land: Land,
    #[serde(deserialize_with = "section")]
    pub notifications: Notifications,
    #[serde(deserialize_with = "section")]
    pub runtime: Runtime,
    #[serde(deserialize_with = "section")]
    pub hooks: Vec<Hook>,
    #[serde(deserialize_with = "section")]
    pub flows: Flows,
    #[serde(rename = "loop", deserialize_with = "section")]
    pub limits: Loop,

    // Keys of the Python Maverick that mean nothing here.
    #[serde(rename = "github", skip_serializing)]
    _github: IgnoredAny,
    #[serde(rename = "runway", skip_serializing)]
    _runway: IgnoredAny,
    #[serde(rename = "tui_metrics", skip_serializing)]
    _tui_metrics: IgnoredAny,
    #[serde(rename = "session_log", skip_serializing)]
    _session_log: IgnoredAny,
    #[serde(rename = "steps", skip_serializing)]
    _steps: IgnoredAny,
    #[serde(rename = "preflight", skip_serializing)]
    _preflight: IgnoredAny,
    #[serde(rename = "model", skip_serializing)]
    _model: IgnoredAny,
}

/// A heading with nothing under it is an empty section.
fn section<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(d: D) -> Result<T, D::Error> {
    Option::deserialize(d).map(Option::unwrap_or_default)
}

/// The project's own commands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Validation {
    /// Installs dependencies.
    pub sync_cmd: CommandLine,
    pub format_cmd: CommandLine,
    pub lint_cmd: CommandLine,
    pub typecheck_cmd: CommandLine,
    pub test_cmd: CommandLine,
    pub timeout_seconds: Option<NonZeroU32>,
    /// The folder that the commands run in, relative to the repository.
    pub project_root: Option<String>,
}

impl Validation {
    /// The commands that are set, in the order that they run, each with the name of its gate.
    pub fn commands(&self) -> impl Iterator<Item = (&'static str, &CommandLine)> {
        let all = [
            ("sync", &self.sync_cmd),
            ("format", &self.format_cmd),
            ("lint", &self.lint_cmd),
            ("typecheck", &self.typecheck_cmd),
            ("test", &self.test_cmd),
        ];
        all.into_iter().filter(|(_, command)| !command.is_empty())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(600, |s| s.get().into()))
    }
}

/// A custom provider, or changes to a built-in one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderConfig {
    pub command: CommandLine,
    pub env: BTreeMap<String, String>,
    pub protocol: Protocol,
    /// The levels that it can honour.
    pub permissions: Option<Vec<Permission>>,
    pub default: bool,
    pub default_model: Option<String>,
    /// Its runs at once, in all projects together.
    pub max_agents: Option<NonZeroUsize>,
}

/// Settings for one role.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Actor {
    pub provider: Option<String>,
    pub model_id: Option<String>,
    pub effort: Option<String>,
    /// Seconds.
    pub timeout: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parallel {
    pub max_agents: Option<NonZeroUsize>,
    /// In all projects together. Only the user's own file sets it.
    pub max_total_agents: Option<NonZeroUsize>,
    /// Commands that run at once; one for each core by default.
    pub max_gates: Option<NonZeroUsize>,
}

impl Parallel {
    pub fn agents(&self) -> usize {
        self.max_agents.map_or(3, NonZeroUsize::get)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceConfig {
    /// Runs once in each new workspace.
    pub setup: CommandLine,
    /// Files of the checkout that are copied into each workspace and never committed.
    pub env_files: Vec<String>,
    /// No bead starts while the disk has less room than this.
    pub min_free_mb: Option<u64>,
    /// Runs before a workspace is removed.
    pub teardown: CommandLine,
    /// Ignore patterns for build caches that a reused workspace keeps, beyond the well-known ones.
    pub keep: Vec<String>,
    /// Whether the repository's `pre-commit` and `commit-msg` hooks run. They do by default.
    pub git_hooks: Option<bool>,
}

/// What the sandbox grants beyond its defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Only the user's own file may set this.
    pub backend: Option<SandboxBackend>,
    /// Gives gates the network.
    pub network: bool,
    /// Paths to read although they are hidden by default.
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// Variables to pass on although they look like credentials.
    pub env: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxBackend {
    #[default]
    Auto,
    Bubblewrap,
    Landlock,
    Off,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Land {
    pub merge: bool,
}

impl Default for Land {
    fn default() -> Self {
        Self { merge: true }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notifications {
    pub enabled: Option<bool>,
    /// An ntfy server.
    pub server: Option<String>,
    pub topic: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub event: HookEvent,
    pub run: CommandLine,
    #[serde(default, rename = "timeoutSeconds")]
    pub timeout_seconds: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HookEvent {
    BeforeAgentRun,
    AfterAgentRun,
    AfterFlowRun,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Flows {
    /// The flows that approve their own gates.
    pub auto_approve: Vec<String>,
}
