//! A project's workspaces. They are reused, since their ignored build output is worth keeping.
//!
//! In the pool's folder, `N/` holds the worktree, the name of its git folder and, while the
//! worktree has work that no ref holds, a note of whose it is.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use maverick_core::{Context, Oid, Result};

use crate::repo::WORKTREE_LIST;
use crate::{Repo, Untracked, Workspace, git, remove_path};

#[derive(Clone)]
pub struct Pool {
    folder: PathBuf,
    in_use: Arc<Mutex<BTreeSet<u32>>>,
}

/// A workspace as it stands on disk.
pub struct Place {
    pub folder: PathBuf,
    pub state: Use,
}

#[derive(PartialEq, Eq)]
pub enum Use {
    Idle,
    Busy,
    /// It holds work of this owner's that has yet to reach a ref.
    Unsaved(String),
}

/// The right to use one numbered place in the pool.
pub(crate) struct Lease {
    pool: Pool,
    number: u32,
    folder: PathBuf,
}

impl Pool {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, in_use: Arc::default() }
    }

    /// A workspace that holds exactly `commit`, apart from build caches and what was installed.
    pub async fn acquire(
        &self,
        repo: &Repo,
        commit: &Oid,
        untracked: &Untracked,
    ) -> Result<Workspace> {
        let is_free = |lease: &Lease| lease.owner().is_none() && !lease.is_locked(repo);
        self.acquire_where(repo, commit, untracked, is_free).await
    }

    /// A workspace that nothing has used before.
    pub async fn acquire_new(
        &self,
        repo: &Repo,
        commit: &Oid,
        untracked: &Untracked,
    ) -> Result<Workspace> {
        self.acquire_where(repo, commit, untracked, |lease| !lease.folder.exists()).await
    }

    async fn acquire_where(
        &self,
        repo: &Repo,
        commit: &Oid,
        untracked: &Untracked,
        fits: impl Fn(&Lease) -> bool,
    ) -> Result<Workspace> {
        let free = (0..).filter_map(|number| self.lease(number)).find(fits);
        let lease = free.ok_or_else(|| maverick_core::Error::failed("No workspace is free"))?;
        let git_dir = match lease.git_dir(repo) {
            Some(git_dir) => git_dir,
            None => lease.create(repo, commit).await.context(|| "Cannot make a workspace")?,
        };
        let mut workspace = Workspace::new(repo, lease, git_dir, untracked)?;
        workspace.forget_last_use().await?;
        workspace.reset(commit).await?;
        workspace.sweep().await?;
        Ok(workspace)
    }

    /// The workspaces whose work never reached a ref, as they are, each with its owner.
    pub fn unsaved(&self, repo: &Repo, untracked: &Untracked) -> Result<Vec<(Workspace, String)>> {
        let mut unsaved = Vec::new();
        for lease in self.numbers().into_iter().filter_map(|number| self.lease(number)) {
            if let (Some(owner), Some(git_dir)) = (lease.owner(), lease.git_dir(repo)) {
                unsaved.push((Workspace::new(repo, lease, git_dir, untracked)?, owner));
            }
        }
        Ok(unsaved)
    }

    /// Removes the idle workspaces beyond the first `keep`, except any with unsaved work. Each
    /// goes through `farewell` first.
    pub async fn shrink<F: Future<Output = Result<Workspace>>>(
        &self,
        repo: &Repo,
        keep: usize,
        farewell: impl Fn(Workspace) -> F,
    ) -> Result<usize> {
        let mut removed = 0;
        let saved = self.numbers().into_iter().filter(|number| self.owner(*number).is_none());
        for number in saved.skip(keep).collect::<Vec<_>>() {
            let Some(mut lease) = self.lease(number).filter(|l| l.owner().is_none()) else {
                continue;
            };
            if let Some(git_dir) = lease.git_dir(repo) {
                lease = farewell(Workspace::new(repo, lease, git_dir, &Untracked::default())?)
                    .await?
                    .lease;
            }
            lease.remove(repo).await?;
            removed += 1;
        }
        Ok(removed)
    }

    pub fn places(&self) -> Vec<Place> {
        let places = self.numbers().into_iter().map(|number| Place {
            folder: self.folder.join(number.to_string()),
            state: match self.in_use().contains(&number) {
                true => Use::Busy,
                false => self.owner(number).map_or(Use::Idle, Use::Unsaved),
            },
        });
        places.collect()
    }

    fn owner(&self, number: u32) -> Option<String> {
        fs_err::read_to_string(self.folder.join(number.to_string()).join("owner")).ok()
    }

    fn numbers(&self) -> BTreeSet<u32> {
        let entries = fs_err::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    fn lease(&self, number: u32) -> Option<Lease> {
        let folder = self.folder.join(number.to_string());
        let taken = self.in_use().insert(number);
        taken.then(|| Lease { pool: self.clone(), number, folder })
    }

    fn in_use(&self) -> MutexGuard<'_, BTreeSet<u32>> {
        maverick_core::lock(&self.in_use)
    }
}

impl Lease {
    /// Git names the worktree after this folder.
    pub(crate) fn work_tree(&self) -> PathBuf {
        self.folder.join(format!("maverick-{}", self.number))
    }

    /// A place for a note about the worktree, out of its agents' reach.
    pub(crate) fn note(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Whether a git that outlived the last daemon may still be writing here.
    fn is_locked(&self, repo: &Repo) -> bool {
        let lock =
            self.git_dir(repo).and_then(|git_dir| git_dir.join("index.lock").metadata().ok());
        lock.and_then(|lock| lock.modified().ok()?.elapsed().ok())
            .is_some_and(|age| age < git::TIME_LIMIT)
    }

    fn owner(&self) -> Option<String> {
        self.pool.owner(self.number)
    }

    /// Absent if the worktree was never finished, or if it or its git folder has gone.
    fn git_dir(&self, repo: &Repo) -> Option<PathBuf> {
        let name = fs_err::read_to_string(self.note("git-dir")).ok()?;
        let git_dir = repo.common_dir().join("worktrees").join(name);
        // After a prune, git may have given the name to a worktree of the user's.
        let points_at = fs_err::read_to_string(git_dir.join("gitdir")).ok()?;
        let points_at = fs_err::canonicalize(git_dir.join(points_at.trim_end()).parent()?).ok()?;
        (points_at == fs_err::canonicalize(self.work_tree()).ok()?).then_some(git_dir)
    }

    async fn create(&self, repo: &Repo, commit: &Oid) -> Result<PathBuf> {
        self.remove(repo).await?;
        fs_err::create_dir_all(&self.folder)?;
        let work_tree = self.work_tree();
        let _changing = WORKTREE_LIST.write().await;
        // Twice forced, git replaces a registration whose folder has gone.
        let flags = ["add", "-q", "-f", "-f", "--detach", "--no-checkout"];
        repo.git("worktree").args(flags).args([&work_tree]).args([commit.as_str()]).run().await?;
        let pointer = fs_err::read_to_string(work_tree.join(".git"))?;
        let name = pointer.trim_end().rsplit('/').next().unwrap_or_default();
        fs_err::write(self.note("git-dir"), name)?;
        Ok(repo.common_dir().join("worktrees").join(name))
    }

    pub(crate) async fn remove(&self, repo: &Repo) -> Result<()> {
        if let Some(git_dir) = self.git_dir(repo) {
            let _changing = WORKTREE_LIST.write().await;
            fs_err::remove_dir_all(git_dir)?;
        }
        let folder = self.folder.clone();
        tokio::task::spawn_blocking(move || remove_path(&folder)).await?
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.in_use().remove(&self.number);
    }
}
