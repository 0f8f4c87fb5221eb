//! One repository, as the daemon holds it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use maverick_core::{Environment, JobId, Result, lock};
use maverick_store::ProjectStore;
use maverick_vcs::{Pool, Repo};

use crate::checkout::Checkout;
use crate::flight::Airspace;
use crate::job::Running;
use crate::registry::Shared;
use crate::run::LiveRuns;
use crate::settings::SettingsCache;

pub struct Project {
    pub(crate) shared: Arc<Shared>,
    pub(crate) key: String,
    pub(crate) store: ProjectStore,
    pub(crate) pool: Pool,
    pub(crate) airspace: Airspace,
    pub(crate) jobs: Mutex<HashMap<JobId, Running>>,
    pub(crate) runs: LiveRuns,
    pub(crate) settings: SettingsCache,
    /// Held by whoever rewrites `.maverick/config.json`.
    pub(crate) editing_config: Mutex<()>,
    /// The files that `.worktreeinclude` last named.
    pub(crate) included: Mutex<Vec<String>>,
    root: Mutex<PathBuf>,
    /// The last that a client on this machine sent. It is never stored.
    last_env: Mutex<Option<Environment>>,
}

/// Who is asking.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// Absent for a client on another machine, whose variables mean nothing here.
    pub env: Option<Environment>,
    /// For the record of decisions.
    pub name: String,
}

impl Project {
    pub(crate) fn new(shared: Arc<Shared>, key: String, store: ProjectStore) -> Self {
        Self {
            pool: Pool::new(shared.home.workspaces(&key)),
            shared,
            key,
            store,
            airspace: Airspace::default(),
            jobs: Mutex::default(),
            runs: LiveRuns::default(),
            settings: SettingsCache::default(),
            editing_config: Mutex::default(),
            included: Mutex::default(),
            root: Mutex::default(),
            last_env: Mutex::default(),
        }
    }

    pub fn root(&self) -> PathBuf {
        lock(&self.root).clone()
    }

    pub fn name(&self) -> String {
        self.root().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Wakes after each later change to the project's beads or ledger.
    pub fn changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.store.changes()
    }

    pub(crate) fn move_to(&self, root: PathBuf) {
        *lock(&self.root) = root;
    }

    pub(crate) fn checkout(&self) -> Result<Checkout> {
        Checkout::open(&self.root())
    }

    /// The caller's variables, or else the last that any client sent.
    pub(crate) fn env_sent(&self, caller: &Caller) -> Option<Environment> {
        let mut last = lock(&self.last_env);
        if caller.env.is_some() {
            last.clone_from(&caller.env);
        }
        last.clone()
    }

    /// The environment that work for this caller runs with. See [`Self::welcome`].
    pub(crate) fn env_for(&self, caller: &Caller) -> Environment {
        let fallback = || self.shared.login.get().unwrap_or(&self.shared.env).clone();
        self.env_sent(caller).unwrap_or_else(fallback)
    }

    /// Asks the login shell for the user's variables, if this caller's work would have none.
    pub async fn welcome(&self, caller: &Caller) {
        if caller.env.is_none() && lock(&self.last_env).is_none() {
            self.shared.login_env().await;
        }
    }

    pub(crate) async fn repo(&self, caller: &Caller) -> Result<Repo> {
        Repo::open(&self.root(), &self.env_for(caller)).await
    }
}
