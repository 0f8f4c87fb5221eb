//! One worktree that agents and gates write in, and turning its files into a tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use maverick_core::{Error, Oid, Result};

use crate::files::{is_real_folder, remove_path, unlock, unlock_all};
use crate::git::{self, Git};
use crate::leftovers::is_never_added;
use crate::pool::Lease;
use crate::{Author, Commit, Repo, Untracked};

/// Goes back to its pool when dropped.
pub struct Workspace {
    pub(crate) repo: Repo,
    pub(crate) lease: Lease,
    pub(crate) untracked: Untracked,
    /// Whether it is as the last sweep left it.
    pub(crate) swept: bool,
    path: PathBuf,
    git_dir: PathBuf,
}

impl Workspace {
    pub(crate) fn new(
        repo: &Repo,
        lease: Lease,
        git_dir: PathBuf,
        untracked: &Untracked,
    ) -> Result<Self> {
        // With the lease in hand, a lock can only be a crash's.
        for lock in ["index.lock", "HEAD.lock"] {
            remove_path(&git_dir.join(lock))?;
        }
        let (repo, path, untracked) = (repo.clone(), lease.work_tree(), untracked.clone());
        Ok(Self { repo, lease, untracked, swept: false, path, git_dir })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// Sends the git of confined commands to another git folder, until the result is dropped.
    pub fn detour(&self, git_dir: &Path) -> Result<Detour<'_>> {
        self.point_at(git_dir).map(|()| Detour(self))
    }

    /// A file that outlives this use of the workspace, and that its agents cannot reach.
    pub fn note(&self, name: &str) -> PathBuf {
        self.lease.note(name)
    }

    /// From now until [`Self::saved`], the pool will neither reuse nor remove the workspace,
    /// even after a crash.
    pub fn hold_for(&self, owner: &str) -> Result<()> {
        Ok(fs_err::write(self.note("owner"), owner)?)
    }

    pub fn saved(&self) -> Result<()> {
        remove_path(&self.note("owner"))
    }

    /// Removes the workspace, instead of giving it back to its pool.
    pub async fn discard(self) -> Result<()> {
        self.lease.remove(&self.repo).await
    }

    /// Makes the files those of `commit`. Ignored files stay.
    pub async fn reset(&mut self, commit: &Oid) -> Result<()> {
        self.swept = false;
        // The repository may have moved.
        self.point_at(&self.git_dir)?;
        self.git("update-ref").args(["--no-deref", "HEAD", commit.as_str()]).run().await?;
        match self.restore(commit).await {
            Err(_) if self.repo.fetch_lfs(commit).await => self.restore(commit).await,
            restored => restored,
        }
    }

    /// Takes in the changes to the paths that `keep` accepts, undoes all others, and gives the
    /// tree that the workspace then holds.
    pub async fn snapshot(&mut self, keep: impl Fn(&str) -> bool) -> Result<Oid> {
        let changes = self.changes().await?;
        self.take_in(&changes, keep).await
    }

    /// Like [`Self::snapshot`], but quick when nothing has changed since the last one or a reset.
    pub async fn settle(&mut self, keep: impl Fn(&str) -> bool) -> Result<Option<Oid>> {
        let changes = self.changes().await?;
        if changes.is_empty() { Ok(None) } else { self.take_in(&changes, keep).await.map(Some) }
    }

    /// Commits `tree` after `parents`, and keeps the commit under `refs/maverick/NAME`.
    pub async fn checkpoint(&self, name: &str, tree: &Oid, parents: &[&Oid]) -> Result<Commit> {
        let message = format!("Checkpoint of {name}");
        let commit = self.repo.commit_tree(tree, parents, &message, Author::Maverick).await?;
        self.repo.keep(&format!("checkpoints/{name}"), &commit.id).await?;
        Ok(commit)
    }

    /// Makes these paths what they are in `commit`.
    pub async fn take_from(&mut self, commit: &Oid, paths: &[String]) -> Result<()> {
        let args = ["--staged", "--worktree", "--source", commit.as_str(), "--"];
        self.git("restore").args(args).args(paths).run().await
    }

    /// Says whether a path would be left out of a snapshot. It can outlive the borrow of `self`.
    pub fn ignore_rules(&self) -> IgnoreRules {
        IgnoreRules {
            repo: self.repo.clone(),
            path: self.path.clone(),
            git_dir: self.git_dir.clone(),
        }
    }

    /// Only tools inside the sandbox follow the pointer.
    fn point_at(&self, git_dir: &Path) -> Result<()> {
        unlock(&self.path, &fs_err::symlink_metadata(&self.path)?);
        let pointer = self.path.join(".git");
        remove_path(&pointer)?;
        Ok(fs_err::write(pointer, format!("gitdir: {}\n", git_dir.display()))?)
    }

    /// The paths that differ from the index, separated by NUL.
    async fn changes(&mut self) -> Result<Vec<u8>> {
        self.swept = false;
        loop {
            let flags = ["-z", "--modified", "--others", "--exclude-standard"];
            let changes =
                self.insist(|| self.git("ls-files").args(flags).args(self.excludes())).await?;
            // Git lists a folder only if it is a repository. As a link in the index, its settings
            // could make git run commands; without its git folder, it is just files.
            let paths = git::fields(&changes).map(|path| Path::new(OsStr::from_bytes(path)));
            let nested: Vec<_> = paths
                .filter(|path| is_real_folder(&self.path, path))
                .map(|folder| self.path.join(folder).join(".git"))
                .filter(|git_dir| git_dir.symlink_metadata().is_ok())
                .collect();
            if nested.is_empty() {
                return Ok(changes);
            }
            for git_dir in nested {
                git_dir.parent().inspect(|folder| unlock_all(folder));
                remove_path(&git_dir)?;
            }
        }
    }

    async fn take_in(&self, changes: &[u8], keep: impl Fn(&str) -> bool) -> Result<Oid> {
        let (mut kept, dropped): (Vec<_>, Vec<_>) =
            git::fields(changes).partition(|path| keep(&String::from_utf8_lossy(path)));
        if !kept.is_empty() {
            self.check_no_filter_is_skipped(&kept).await?;
            // Tracked paths are listed last, and must go first where a file became a folder.
            kept.reverse();
            let flags = ["--add", "--remove", "--replace", "-z", "--stdin"];
            self.insist(|| self.git("update-index").args(flags).stdin(kept.join(&0))).await?;
        }
        let tree = self.git("write-tree").oid().await?;
        if !dropped.is_empty() {
            self.restore(&tree).await?;
        }
        Ok(tree)
    }

    /// A required filter may be what encrypts a file, so none of its files is stored without it.
    async fn check_no_filter_is_skipped(&self, paths: &[&[u8]]) -> Result<()> {
        let required = self.repo.required_filters();
        if required.is_empty() {
            return Ok(());
        }
        let mut written = paths.to_vec();
        written.retain(|path| self.path.join(OsStr::from_bytes(path)).is_file());
        // The attributes count both as they were and as the agent left them.
        for source in [Some("--cached"), None] {
            let ask = self.git("check-attr").args(source).args(["-z", "--stdin", "filter"]);
            let answer = ask.stdin(written.join(&0)).bytes().await?;
            let answer = String::from_utf8_lossy(&answer);
            for found in answer.split('\0').collect::<Vec<_>>().chunks_exact(3) {
                let (path, filter) = (found[0], found[2]);
                if required.iter().any(|name| name == filter) {
                    return Err(Error::failed(format!(
                        "`{path}` needs the git filter `{filter}`, which is off in workspaces"
                    ))
                    .cause(format!(
                        "The work is in no commit, and stays in `{}`",
                        self.path.display()
                    ))
                    .hint("Change that file yourself, and tell the bead to leave it alone"));
                }
            }
        }
        Ok(())
    }

    async fn restore(&self, tree: &Oid) -> Result<()> {
        self.insist(|| self.git("read-tree").args(["--reset", "-u", tree.as_str()])).await?;
        self.insist(|| self.git("clean").args(["-ffdq"]).args(self.excludes())).await.map(drop)
    }

    /// Runs git, and again with the files unlocked if permissions were in its way. For a folder
    /// that it cannot read, git only warns, and would leave the work in there behind.
    pub(crate) async fn insist(&self, git: impl Fn() -> Git) -> Result<Vec<u8>> {
        let denied = |words: &str| words.contains("Permission denied");
        match git().output().await {
            Ok(output) if !denied(&String::from_utf8_lossy(&output.stderr)) => Ok(output.stdout),
            _ => {
                let path = self.path.clone();
                tokio::task::spawn_blocking(move || unlock_all(&path)).await?;
                git().bytes().await
            }
        }
    }

    pub(crate) fn git(&self, verb: &'static str) -> Git {
        self.repo.git_in(&self.git_dir, &self.path, verb)
    }
}

pub struct Detour<'a>(&'a Workspace);

impl Drop for Detour<'_> {
    fn drop(&mut self) {
        self.0.point_at(&self.0.git_dir).ok();
    }
}

#[derive(Clone)]
pub struct IgnoreRules {
    repo: Repo,
    path: PathBuf,
    git_dir: PathBuf,
}

impl IgnoreRules {
    /// `path` is relative to the workspace.
    pub async fn ignores(&self, path: &Path) -> Result<bool> {
        if is_never_added(path) {
            return Ok(true);
        }
        let git = self.repo.git_in(&self.git_dir, &self.path, "check-ignore");
        let git = git
            .env("GIT_LITERAL_PATHSPECS", "0")
            .args(["-q", "--"])
            .args([Path::new(".").join(path)]);
        Ok(git.ask().await?.status.success())
    }
}
