//! What a run is given.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use maverick_core::{Environment, Permission, Provider};
use maverick_sandbox::Policy;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{Secrets, Submit, Tool};

/// One run of one agent.
pub struct Launch {
    pub provider: Provider,
    pub model: Option<Setting>,
    pub effort: Option<Setting>,
    pub permission: Permission,
    pub workspace: PathBuf,
    /// A private folder for the provider's state. Give it again to resume a session.
    pub state_dir: PathBuf,
    /// The user's variables without credentials.
    pub env: Environment,
    /// All of the user's variables. Only the provider's own login is taken from here.
    pub user_env: Environment,
    /// The run adds its state folder, the provider's program and the bridge.
    pub policy: Policy,
    /// The program whose `serve-inbox` connects an agent that takes only stdio servers.
    pub bridge: PathBuf,
    /// The prompt for a new session.
    pub prompt: String,
    pub resume: Option<Resume>,
    /// Goes with each prompt as `_meta.maverick`.
    pub meta: serde_json::Value,
    pub submit: Submit,
    pub tools: Vec<Tool>,
    pub may_edit: MayEdit,
    pub transcript: PathBuf,
    pub secrets: Secrets,
    pub timeout: Duration,
    /// How long the agent may print nothing, not counting time inside the inbox's tools.
    pub silence: Duration,
    /// Text from a person. It interrupts the turn and withdraws any submission made before it.
    pub steering: Option<UnboundedReceiver<String>>,
}

/// Has the last word on a relative path that is inside the workspace and not in `.git`.
pub type MayEdit = Arc<dyn Fn(PathBuf) -> BoxFuture<'static, bool> + Send + Sync>;

/// A model or an effort.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub value: String,
    /// The user chose it, so the run fails without it. A recommendation is dropped instead.
    pub required: bool,
}

/// A session to go on with. If it cannot be loaded, a new one gets [`Launch::prompt`].
#[derive(Clone, Debug)]
pub struct Resume {
    pub session: String,
    pub prompt: String,
}

/// What it takes to start a provider. The fields mean what they do in [`Launch`].
pub struct Probe {
    pub provider: Provider,
    pub workspace: PathBuf,
    pub state_dir: PathBuf,
    pub env: Environment,
    pub user_env: Environment,
    pub policy: Policy,
}
