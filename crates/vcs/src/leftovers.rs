//! The files of a workspace that no commit holds. Build caches, what was installed and what was
//! copied in stay. Any other could make a gate pass or fail for a reason that is not in the tree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use maverick_core::Result;

use crate::files::{is_real_folder, remove_path, unlock_folders};
use crate::{Workspace, git};

/// What tools leave behind even in a repository that forgot to ignore it.
pub(crate) const NEVER_ADDED: &[&str] =
    &["node_modules/", "__pycache__/", ".venv/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"];

/// Where build tools keep work that they know to redo when its sources change.
const BUILD_CACHES: &str = "target/ node_modules/ .venv/ venv/ .tox/ .mypy_cache/ .ruff_cache/ \
    build/ _build/ .build/ obj/ .gradle/ .cache/ .next/ .turbo/ .dart_tool/ .zig-cache/ \
    .stack-work/ dist-newstyle/ .eslintcache *.o";

/// Notes that list paths.
const COPIED: &str = "copied";
const INSTALLED: &str = "installed-files";

/// Ignore patterns for the untracked files that a workspace treats apart.
#[derive(Clone, Debug, Default)]
pub struct Untracked {
    /// Never committed, whatever the repository ignores.
    pub left_alone: Vec<String>,
    /// Kept from one use to the next, like the well-known build caches.
    pub caches: Vec<String>,
}

/// The ignore pattern that matches just this path.
pub fn pattern_for(path: &str) -> String {
    let escaped = path
        .trim_start_matches("./")
        .chars()
        .flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c]));
    ['/'].into_iter().chain(escaped).collect()
}

pub(crate) fn is_never_added(path: &Path) -> bool {
    path.iter().any(|part| NEVER_ADDED.iter().any(|name| Path::new(name) == Path::new(part)))
}

impl Workspace {
    /// Removes the ignored files that are not meant to stay, and undoes edits in submodules.
    pub async fn sweep(&mut self) -> Result<()> {
        if !self.swept {
            let listed = [self.listed(COPIED), self.listed(INSTALLED)].concat();
            let known = BUILD_CACHES.split(' ').map(str::to_owned);
            let stay = known.chain(self.untracked.caches.iter().cloned());
            let stay = excludes(stay.chain(listed.iter().map(|path| pattern_for(path))));
            self.insist(|| self.git("clean").args(["-ffdxq"]).args(&stay)).await?;
            self.fill_submodules().await?;
            self.swept = true;
        }
        Ok(())
    }

    /// The ignored files. A folder that holds nothing else stands for them all.
    pub async fn ignored(&self) -> Result<BTreeSet<String>> {
        let flags = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let list = || self.git("ls-files").args(flags).args(self.excludes());
        Ok(git::strings(&self.insist(list).await?).into_iter().collect())
    }

    /// Spares from now on the ignored files that have appeared since `before`.
    pub async fn keep_installed(&self, before: &BTreeSet<String>) -> Result<()> {
        let mut installed: BTreeSet<_> = self.listed(INSTALLED).into_iter().collect();
        installed.extend(self.ignored().await?.difference(before).cloned());
        self.list(INSTALLED, &Vec::from_iter(installed))
    }

    /// Prepares for copies at these paths, which no snapshot will take in and the next use will
    /// not find. Gives those to make: a tracked file is never replaced.
    pub async fn expect_copies(&mut self, mut paths: Vec<String>) -> Result<Vec<String>> {
        if paths.iter().any(|path| self.path().join(path).symlink_metadata().is_ok()) {
            let tracked = self.git("ls-files").args(["-z", "--"]).args(&paths).list().await?;
            paths.retain(|path| !tracked.iter().any(|file| file == path.trim_start_matches("./")));
        }
        if !paths.is_empty() {
            self.list(COPIED, &paths)?;
        }
        Ok(paths)
    }

    /// Undoes what git would not: the last use's copies, and the folders that it locked.
    pub(crate) async fn forget_last_use(&self) -> Result<()> {
        let top = self.path().to_owned();
        let is_cache =
            |name: &OsStr| BUILD_CACHES.split(' ').any(|c| Path::new(c) == Path::new(name));
        tokio::task::spawn_blocking(move || unlock_folders(&top, is_cache)).await?;
        for path in self.listed(COPIED) {
            if is_real_folder(self.path(), Path::new(&path).parent().unwrap_or(Path::new(""))) {
                remove_path(&self.path().join(&path))?;
            }
        }
        remove_path(&self.note(COPIED))
    }

    /// Options that make git ignore what must never be committed.
    pub(crate) fn excludes(&self) -> Vec<String> {
        let copied = self.listed(COPIED);
        let always = NEVER_ADDED.iter().map(|name| (*name).to_owned());
        let ours = self.untracked.left_alone.iter().cloned();
        excludes(always.chain(ours).chain(copied.iter().map(|path| pattern_for(path))))
    }

    fn listed(&self, note: &str) -> Vec<String> {
        git::strings(&fs_err::read(self.note(note)).unwrap_or_default())
    }

    fn list(&self, note: &str, paths: &[String]) -> Result<()> {
        Ok(fs_err::write(self.note(note), paths.join("\0"))?)
    }
}

pub(crate) fn excludes(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    patterns.into_iter().map(|pattern| format!("--exclude={}", pattern.as_ref())).collect()
}
