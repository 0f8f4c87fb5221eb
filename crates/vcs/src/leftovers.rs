//! The files of a workspace that no commit holds. Build caches, what was installed and what was
//! copied in stay. Any other could make a gate pass or fail for a reason that is not in the tree.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use maverick_core::{Error, Result};

use crate::files::{is_real_folder, outermost, remove_path, unlock_folders};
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
pub(crate) const INSTALLED: &str = "installed-files";
const OLD_CACHES: &str = "old-caches";
/// Each takes room on git's command line.
const MAX_NEW_CACHES: usize = 2_000;

/// Ignore patterns for the untracked files that a workspace treats apart.
#[derive(Clone, Debug, Default)]
pub struct Untracked {
    /// Never committed, whatever the repository ignores.
    pub left_alone: Vec<String>,
    /// Kept from one use to the next, like the well-known build caches.
    pub caches: Vec<String>,
}

impl Untracked {
    /// Says whether a file is one of those that are never committed, or is in such a folder.
    pub fn never_committed(&self) -> Result<impl Fn(&Path) -> bool + use<>> {
        let rules = matcher(&self.left_alone)?;
        Ok(move |path: &Path| rules.matched_path_or_any_parents(path, false).is_ignore())
    }

    fn all_caches(&self) -> Vec<String> {
        BUILD_CACHES.split(' ').map(str::to_owned).chain(self.caches.iter().cloned()).collect()
    }
}

/// As in git, a malformed pattern matches nothing.
fn matcher(patterns: &[String]) -> Result<Gitignore> {
    let mut rules = GitignoreBuilder::new(".");
    for pattern in patterns {
        rules.add_line(None, pattern).ok();
    }
    rules.build().map_err(|error| Error::failed("Cannot use the ignore patterns").cause(error))
}

/// The ignore pattern that matches just this path.
pub fn pattern_for(path: &str) -> String {
    let escaped = path
        .trim_start_matches("./")
        .chars()
        .flat_map(|c| "\\*?[{} ".contains(c).then_some('\\').into_iter().chain([c]));
    ['/'].into_iter().chain(escaped).collect()
}

pub(crate) fn is_never_added(path: &Path) -> bool {
    path.iter().any(|part| NEVER_ADDED.iter().any(|name| Path::new(name) == Path::new(part)))
}

impl Workspace {
    /// Removes the ignored files that are not meant to stay, and undoes edits in submodules.
    pub async fn sweep(&mut self) -> Result<()> {
        if !self.swept {
            let stay = self.staying().await?;
            self.insist(|| self.git("clean").args(["-ffdxq"]).args(excludes(&stay))).await?;
            self.fill_submodules(&stay).await?;
            remove_path(&self.note(OLD_CACHES))?;
            self.swept = true;
        }
        Ok(())
    }

    /// Has the next sweep remove the caches that appear from now on. It is for an agent that
    /// cannot run a build tool, and so can only have written them by hand.
    pub async fn distrust_new_caches(&self) -> Result<()> {
        if self.note(OLD_CACHES).exists() {
            return Ok(());
        }
        self.list(OLD_CACHES, &self.caches().await?)
    }

    /// Ignore patterns for what a sweep spares. The last that matches counts.
    async fn staying(&self) -> Result<Vec<String>> {
        let mut stay = self.untracked.all_caches();
        if self.note(OLD_CACHES).exists() {
            let old = BTreeSet::from_iter(self.listed(OLD_CACHES));
            let new = self.caches().await?.into_iter().filter(|path| !old.contains(path));
            let new = new.take(MAX_NEW_CACHES).map(|path| pattern_for(&path));
            stay.extend(new.flat_map(|path| [format!("!{path}"), format!("!{path}/**")]));
        }
        let listed = [self.listed(COPIED), self.listed(INSTALLED)].concat();
        for pattern in listed.iter().map(|path| pattern_for(path)) {
            stay.extend(pattern.ends_with('/').then(|| format!("{pattern}**")));
            stay.push(pattern);
        }
        Ok(stay)
    }

    async fn caches(&self) -> Result<Vec<String>> {
        let (top, rules) = (self.path().to_owned(), matcher(&self.untracked.all_caches())?);
        let find = move || outermost(&top, |path, is_dir| rules.matched(path, is_dir).is_ignore());
        Ok(tokio::task::spawn_blocking(find).await?)
    }

    /// The ignored files. A folder that holds nothing else stands for them all.
    pub async fn ignored(&self) -> Result<BTreeSet<String>> {
        let flags = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let list = || self.git("ls-files").args(flags).args(self.excludes());
        let own = git::strings(&self.insist(list).await?);
        Ok(own.into_iter().chain(self.strays_in_submodules().await?).collect())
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

    /// The files that were copied in for this use.
    pub fn copies(&self) -> Vec<String> {
        self.listed(COPIED)
    }

    /// Removes what stands in a copy's place, unless a link is on the way to it.
    pub fn clear_copy(&self, path: &str) -> Result<()> {
        if is_real_folder(self.path(), Path::new(path).parent().unwrap_or(Path::new(""))) {
            remove_path(&self.path().join(path))?;
        }
        Ok(())
    }

    /// Undoes what git would not: the last use's copies, and the folders that it locked.
    pub(crate) async fn forget_last_use(&self) -> Result<()> {
        let top = self.path().to_owned();
        let is_cache =
            |name: &OsStr| BUILD_CACHES.split(' ').any(|c| Path::new(c) == Path::new(name));
        tokio::task::spawn_blocking(move || unlock_folders(&top, is_cache)).await?;
        for path in self.listed(COPIED) {
            self.clear_copy(&path)?;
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

    pub(crate) fn listed(&self, note: &str) -> Vec<String> {
        git::strings(&fs_err::read(self.note(note)).unwrap_or_default())
    }

    pub(crate) fn list(&self, note: &str, paths: &[String]) -> Result<()> {
        Ok(fs_err::write(self.note(note), paths.join("\0"))?)
    }
}

pub(crate) fn excludes(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    patterns.into_iter().map(|pattern| format!("--exclude={}", pattern.as_ref())).collect()
}
