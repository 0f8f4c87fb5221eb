//! The workspaces that a job works in, the files that are copied into them, and giving them back.

use maverick_agents::Secrets;
use maverick_core::{Error, ErrorKind, Oid, Result, lock, text};
use maverick_gates::Gate;
use maverick_vcs::{Untracked, Workspace, pattern_for};

use crate::checkout::Checkout;
use crate::checks::{Checks, SET_UP};
use crate::job::Job;
use crate::settings::Settings;

/// Ignore patterns for the checkout's ignored files that workspaces need.
pub(crate) const INCLUDE_FILE: &str = ".worktreeinclude";
/// They are copied for every bead.
const MAX_INCLUDED: usize = 1_000;

impl Job {
    /// A workspace from the pool that holds `commit`, and the project's env files.
    pub(crate) async fn workspace(&self, commit: &Oid) -> Result<Workspace> {
        let untracked = untracked(&*self.settings()?);
        self.furnish(self.project.pool.acquire(&self.repo, commit, &untracked).await?).await
    }

    /// The same, but one that nothing has used before.
    pub(crate) async fn new_workspace(&self, commit: &Oid) -> Result<Workspace> {
        let untracked = untracked(&*self.settings()?);
        self.furnish(self.project.pool.acquire_new(&self.repo, commit, &untracked).await?).await
    }

    /// Copies the env files again, if any differs from the checkout's.
    pub(crate) async fn renew_env_files(&self, workspace: &mut Workspace) -> Result<()> {
        let files = workspace.copies();
        if files.is_empty() {
            return Ok(());
        }
        let (checkout, target) = (self.project.checkout()?, Checkout::open(workspace.path())?);
        if files.iter().all(|file| checkout.has_same(file, &target)) {
            return Ok(());
        }
        self.copy_in(workspace, files).await
    }

    /// Tears down and removes one workspace. If that fails, it is an idle one like any other.
    pub(crate) async fn discard(&self, workspace: Workspace) {
        self.warn_if_it_stays(async { self.tear_down(workspace).await?.discard().await }.await);
    }

    async fn furnish(&self, mut workspace: Workspace) -> Result<Workspace> {
        let (settings, checkout) = (self.settings()?, self.project.checkout()?);
        let mut files = self.included(&settings).await?;
        files.extend(settings.config.workspace.env_files.iter().cloned());
        files.retain(|file| checkout.has_file(file));
        self.copy_in(&mut workspace, files).await.map(|()| workspace)
    }

    async fn copy_in(&self, workspace: &mut Workspace, files: Vec<String>) -> Result<()> {
        let (checkout, target) = (self.project.checkout()?, Checkout::open(workspace.path())?);
        for file in workspace.expect_copies(files).await? {
            workspace.clear_copy(&file)?;
            if checkout.has_file(&file) {
                checkout.copy_to(&file, &target)?;
            }
        }
        Ok(())
    }

    /// Tears down and removes the idle workspaces beyond the first `keep`.
    pub(crate) async fn give_back_workspaces(&self, keep: usize) -> Result<()> {
        self.project.pool.shrink(&self.repo, keep, |idle| self.tear_down(idle)).await.map(drop)
    }

    /// The same, after work that is done whether or not this succeeds.
    pub(crate) async fn tidy_up(&self, keep: usize) {
        self.warn_if_it_stays(self.give_back_workspaces(keep).await);
    }

    fn warn_if_it_stays(&self, removal: Result<()>) {
        if let Err(error) = removal
            && error.kind != ErrorKind::Interrupted
        {
            self.notice(format!("warning: an idle workspace stays: {error}")).ok();
        }
    }

    /// What must appear in no prompt, message or record.
    pub(crate) fn secrets(&self, settings: &Settings) -> Secrets {
        let mut env = maverick_core::Environment::clone(&self.env());
        let mut files = lock(&self.project.included).clone();
        files.retain(|path| path.contains("env"));
        files.extend(settings.config.workspace.env_files.iter().cloned());
        let texts =
            files.iter().filter_map(|file| self.project.checkout().ok()?.read(file).ok()?);
        for (number, text) in texts.enumerate() {
            for (name, value) in dotenvy::from_read_iter(text.as_bytes()).flatten() {
                env.set(format!("FILE{number}_{name}"), value);
            }
        }
        Secrets::of(&env)
    }

    /// The files that the patterns of `.worktreeinclude` name now.
    async fn included(&self, settings: &Settings) -> Result<Vec<String>> {
        let files = match settings.includes.as_slice() {
            [] => Vec::new(),
            patterns => self.repo.ignored_matching(patterns).await?,
        };
        if files.len() > MAX_INCLUDED {
            return Err(Error::failed(format!("`{INCLUDE_FILE}` names {} files", files.len()))
                .hint(format!(
                    "Narrow it to {MAX_INCLUDED}, and let `workspace.setup` make the others"
                )));
        }
        lock(&self.project.included).clone_from(&files);
        Ok(files)
    }

    async fn tear_down(&self, workspace: Workspace) -> Result<Workspace> {
        self.unless_stopped(async {}).await?;
        let settings = self.settings()?;
        let commands = &settings.config.workspace;
        let was_set_up = commands.setup.is_empty() || workspace.note(SET_UP).exists();
        if was_set_up && !commands.teardown.is_empty() {
            let gate = Gate::new(&settings.config, "teardown", commands.teardown.clone());
            let checks = Checks::new(self, settings.clone(), Vec::new());
            let failure = match checks.execute(&workspace, &gate).await {
                Ok((verdict, _)) if verdict.passed => return Ok(workspace),
                Ok((verdict, _)) => text::excerpt(&verdict.output, 2_000),
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
                Err(error) => error.to_string(),
            };
            self.notice(format!("warning: `workspace.teardown` failed:\n{failure}"))?;
        }
        Ok(workspace)
    }
}

pub(crate) fn untracked(settings: &Settings) -> Untracked {
    let workspace = &settings.config.workspace;
    let left_alone = workspace.env_files.iter().map(|file| pattern_for(file)).collect();
    Untracked { left_alone, caches: workspace.keep.clone() }
}
