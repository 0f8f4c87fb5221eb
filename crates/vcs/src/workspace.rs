//! One worktree that agents and gates write in, and turning its files into a tree.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use maverick_core::{Oid, Result};

use crate::git::{self, Git};
use crate::pool::{Lease, remove_path};
use crate::{Author, Commit, Repo};

/// Goes back to its pool when dropped.
pub struct Workspace {
    repo: Repo,
    lease: Lease,
    path: PathBuf,
    git_dir: PathBuf,
    excludes: Vec<String>,
}

/// What tools leave behind even in a repository that forgot to ignore it.
const NEVER_ADDED: &[&str] =
    &["node_modules/", "__pycache__/", ".venv/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"];

impl Workspace {
    pub(crate) fn new(
        repo: &Repo,
        lease: Lease,
        git_dir: PathBuf,
        left_alone: &[String],
    ) -> Result<Self> {
        let patterns = NEVER_ADDED.iter().copied().chain(left_alone.iter().map(String::as_str));
        let excludes = patterns.map(|pattern| format!("--exclude={pattern}")).collect();
        // With the lease in hand, a lock can only be a crash's.
        for lock in ["index.lock", "HEAD.lock"] {
            remove_path(&git_dir.join(lock))?;
        }
        Ok(Self { repo: repo.clone(), path: lease.work_tree(), lease, git_dir, excludes })
    }

    pub fn path(&self) -> &Path {
        &self.path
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

    /// Makes the files those of `commit`. Ignored files stay.
    pub async fn reset(&mut self, commit: &Oid) -> Result<()> {
        // Only tools inside the sandbox follow the pointer, and the repository may have moved.
        let pointer = self.path.join(".git");
        remove_path(&pointer)?;
        fs_err::write(pointer, format!("gitdir: {}\n", self.git_dir.display()))?;
        self.git("update-ref").args(["--no-deref", "HEAD", commit.as_str()]).run().await?;
        self.restore(commit).await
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

    /// The paths that differ from the index, separated by NUL.
    async fn changes(&self) -> Result<Vec<u8>> {
        loop {
            let flags = ["-z", "--modified", "--others", "--exclude-standard"];
            let changes = self.git("ls-files").args(flags).args(&self.excludes).bytes().await?;
            // Git lists a folder only if it is a repository. As a link in the index, its settings
            // could make git run commands; without its git folder, it is just files.
            let nested: Vec<_> =
                git::fields(&changes).filter(|path| path.ends_with(b"/")).collect();
            if nested.is_empty() {
                return Ok(changes);
            }
            for folder in nested {
                let git_dir = self.path.join(OsStr::from_bytes(folder)).join(".git");
                fs_err::symlink_metadata(&git_dir)?;
                remove_path(&git_dir)?;
            }
        }
    }

    async fn take_in(&self, changes: &[u8], keep: impl Fn(&str) -> bool) -> Result<Oid> {
        let (mut kept, dropped): (Vec<_>, Vec<_>) =
            git::fields(changes).partition(|path| keep(&String::from_utf8_lossy(path)));
        if !kept.is_empty() {
            // Tracked paths are listed last, and must go first where a file became a folder.
            kept.reverse();
            let flags = ["--add", "--remove", "--replace", "-z", "--stdin"];
            self.git("update-index").args(flags).stdin(kept.join(&0)).run().await?;
        }
        let tree = self.git("write-tree").oid().await?;
        if !dropped.is_empty() {
            self.restore(&tree).await?;
        }
        Ok(tree)
    }

    async fn restore(&self, tree: &Oid) -> Result<()> {
        self.git("read-tree").args(["--reset", "-u", tree.as_str()]).run().await?;
        self.git("clean").args(["-ffdq"]).args(&self.excludes).run().await
    }

    fn git(&self, verb: &'static str) -> Git {
        self.repo.git_in(&self.git_dir, &self.path, verb)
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
        let is_leftover =
            |part: &OsStr| NEVER_ADDED.iter().any(|name| Path::new(name) == Path::new(part));
        if path.iter().any(is_leftover) {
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
