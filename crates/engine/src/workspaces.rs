//! The workspaces that a job works in, and the files that are copied into them.

use maverick_agents::Secrets;
use maverick_core::{Oid, Result};
use maverick_vcs::Workspace;

use crate::checkout::Checkout;
use crate::job::Job;
use crate::settings::Settings;

impl Job {
    /// A workspace from the pool that holds `commit`, and the project's env files.
    pub(crate) async fn workspace(&self, commit: &Oid) -> Result<Workspace> {
        let settings = self.settings()?;
        let workspace =
            self.project.pool.acquire(&self.repo, commit, &left_alone(&settings)).await?;
        let (checkout, target) = (self.project.checkout()?, Checkout::open(workspace.path())?);
        for file in &settings.config.workspace.env_files {
            checkout.copy_to(file, &target)?;
        }
        Ok(workspace)
    }

    /// What must appear in no prompt, message or record.
    pub(crate) fn secrets(&self, settings: &Settings) -> Secrets {
        let mut env = maverick_core::Environment::clone(&self.env());
        let files = settings.config.workspace.env_files.iter();
        for text in files.filter_map(|file| self.project.checkout().ok()?.read(file).ok()?) {
            for (name, value) in dotenvy::from_read_iter(text.as_bytes()).flatten() {
                env.set(format!("FILE_{name}"), value);
            }
        }
        Secrets::of(&env)
    }
}

/// Ignore patterns for the files that are copied into workspaces and never committed.
pub(crate) fn left_alone(settings: &Settings) -> Vec<String> {
    let files = settings.config.workspace.env_files.iter();
    files.map(|file| format!("/{}", file.trim_start_matches("./"))).collect()
}
