//! The user's checkout: reading what is uncommitted there.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use maverick_core::{Oid, Result};

use crate::Repo;
use crate::git::{self, Git};
use crate::leftovers::{excludes, is_never_added};

/// How a path in the checkout differs from its commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    New,
    Edited,
    /// Taken out of the index, whether or not a file is still there.
    Removed,
}

pub(crate) type Paths = BTreeSet<PathBuf>;

/// The mode and content that each changed path has after a change. Absent where it is deleted.
pub(crate) type Versions = BTreeMap<PathBuf, Option<String>>;

impl Repo {
    /// Paths in the checkout that differ from its commit. An untracked folder is one path.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        let changes = self.status("-unormal").await?;
        Ok(changes.iter().map(|(path, _)| path.to_string_lossy().into_owned()).collect())
    }

    /// The tree of `head` with those of the checkout's changes that `take` accepts. The checkout
    /// and its index stay as they are.
    pub async fn uncommitted_tree(
        &self,
        head: &Oid,
        take: impl Fn(&Path, Change) -> bool,
    ) -> Result<Oid> {
        let (mut removed, mut written) = (Paths::new(), Paths::new());
        for (path, change) in self.status("-uall").await? {
            // What is still listed as a folder is a repository of its own.
            let is_repository = path.as_os_str().as_bytes().ends_with(b"/");
            if !is_repository && !is_never_added(&path) && take(&path, change) {
                if change == Change::Removed { &mut removed } else { &mut written }.insert(path);
            }
        }
        let scratch = tempfile::tempdir()?;
        let git = |verb| self.git(verb).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git("read-tree").args([head.as_str()]).run().await?;
        if !removed.is_empty() {
            let remove = git("update-index").args(["--force-remove", "-z", "--stdin"]);
            remove.stdin(joined(&removed)).run().await?;
        }
        stage(git("update-index"), &written).await?;
        git("write-tree").oid().await
    }

    /// The tree of `head` with the edits that led from `old_head` to `old_files`, less those that
    /// have been committed since and that `files` does not edit again.
    pub async fn carry_edits(
        &self,
        (old_head, old_files): (&Oid, &Oid),
        (head, files): (&Oid, &Oid),
    ) -> Result<Oid> {
        let committed = self.versions(old_head, head).await?;
        let edited = self.versions(head, files).await?;
        let carried = self.versions(old_head, old_files).await?.into_keys();
        let carried: Paths =
            carried.filter(|p| edited.contains_key(p) || !committed.contains_key(p)).collect();
        let scratch = tempfile::tempdir()?;
        let git = |verb| self.git(verb).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git("read-tree").args([head.as_str()]).run().await?;
        on_paths(git("reset").args(["-q", old_files.as_str()]), &carried).await?;
        git("write-tree").oid().await
    }

    /// The checkout's ignored files that match these ignore patterns too.
    pub async fn ignored_matching(&self, patterns: &[String]) -> Result<Vec<String>> {
        let list = self.git("ls-files").args(["-z", "--others", "--ignored"]);
        let matching = list.args(excludes(patterns)).bytes().await?;
        let check = self.git("check-ignore").env("GIT_LITERAL_PATHSPECS", "0");
        Ok(git::strings(&check.args(["-z", "--stdin"]).stdin(matching).ask().await?.stdout))
    }

    pub(crate) async fn versions(&self, from: &Oid, to: &Oid) -> Result<Versions> {
        let raw = self.difference(&["-z", "--no-renames"], from, to).bytes().await?;
        Ok(versions(&raw).into_iter().collect())
    }

    /// A path that has left the index, and is not ignored, comes twice: as removed and as new.
    pub(crate) async fn status(&self, untracked: &str) -> Result<Vec<(PathBuf, Change)>> {
        let flags = ["--porcelain", "-z", "--no-renames", untracked, "--ignore-submodules=dirty"];
        let entries = self.git("status").args(flags).bytes().await?;
        let changes = git::fields(&entries).filter_map(|entry| {
            let change = match entry {
                [b'D', b' ', ..] => Change::Removed,
                [b'?' | b'A', ..] | [_, b'A', ..] => Change::New,
                _ => Change::Edited,
            };
            Some((OsStr::from_bytes(entry.get(3..)?).into(), change))
        });
        Ok(changes.collect())
    }
}

/// Makes these paths in the index what they are on disk.
pub(crate) async fn stage(update_index: Git, paths: &Paths) -> Result<()> {
    let flags = ["--add", "--remove", "--replace", "-z", "--stdin"];
    update_index.args(flags).stdin(joined(paths)).run().await
}

/// With no paths, git would take the command to be for all of them.
pub(crate) async fn on_paths(git: Git, paths: &Paths) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    git.args(["--pathspec-from-file=-", "--pathspec-file-nul"]).stdin(joined(paths)).run().await
}

fn joined(paths: &Paths) -> Vec<u8> {
    paths.iter().map(|path| path.as_os_str().as_bytes()).collect::<Vec<_>>().join(&0)
}

/// Reads a raw diff, whose fields are `:MODE MODE ID ID STATUS` and a path in turn.
pub(crate) fn versions(raw: &[u8]) -> Vec<(PathBuf, Option<String>)> {
    let fields: Vec<_> = git::fields(raw).collect();
    let changes = fields.chunks_exact(2).filter_map(|change| {
        let details = String::from_utf8_lossy(change[0]);
        let [_, mode, _, id, status] = details.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((OsStr::from_bytes(change[1]).into(), (status != "D").then(|| format!("{mode} {id}"))))
    });
    changes.collect()
}
