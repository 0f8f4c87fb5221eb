//! Submodules in a workspace: plain files, written from the stores of the user's own checkout.
//!
//! They get no git folder and `.gitmodules` is never read, so nothing that an agent writes names
//! a command or an address for git.

use std::path::{Path, PathBuf};

use maverick_core::{Context, Result, text};

use crate::files::{is_real_folder, outermost, remove_path};
use crate::git::{self, Git};
use crate::leftovers::{INSTALLED, excludes};
use crate::repo::FETCH_LIMIT;
use crate::{Repo, Workspace, pattern_for};

/// A note of the submodules' paths, as the last sweep found them.
const SUBMODULES: &str = "submodules";

impl Workspace {
    /// Fills each submodule that the checkout has too, at any depth, and empties the others. In
    /// those that are filled, what the ignore patterns of `stay` match is spared.
    pub(crate) async fn fill_submodules(&self, stay: &[String]) -> Result<()> {
        if [self.repo.root(), self.path()].iter().all(|top| !top.join(".gitmodules").exists()) {
            return remove_path(&self.note(SUBMODULES));
        }
        let mut pending = links(&self.git("ls-files").args(["-z", "--stage"]).list().await?, "");
        let mut found = Vec::new();
        while let Some((path, commit)) = pending.pop() {
            if !is_real_folder(self.path(), Path::new(&path)) {
                continue;
            }
            if self.is_initialised(&path) {
                let filled = self.fill(&path, &commit, stay).await;
                pending.extend(filled.context(|| format!("Cannot fill the submodule `{path}`"))?);
            } else {
                self.empty(&path)?;
            }
            found.push(path);
        }
        self.list(SUBMODULES, &found)
    }

    /// What the submodules' folders hold and their commits do not.
    pub(crate) async fn strays_in_submodules(&self) -> Result<Vec<String>> {
        let mut strays = Vec::new();
        for path in self.listed(SUBMODULES) {
            let names = if !is_real_folder(self.path(), Path::new(&path)) {
                continue;
            } else if self.is_initialised(&path) {
                let list = self.git_of(&self.module(&path).await?, &path, "ls-files");
                list.args(["-z", "--others", "--directory"]).list().await?
            } else {
                outermost(&self.path().join(&path), |_, _| true)
            };
            strays.extend(names.iter().map(|name| format!("{path}/{name}")));
        }
        Ok(strays)
    }

    /// Spares what was installed or copied in.
    fn empty(&self, path: &str) -> Result<()> {
        let stay = [self.listed(INSTALLED), self.copies()].concat();
        for entry in self.path().join(path).read_dir().into_iter().flatten().flatten() {
            let inside = Path::new(path).join(entry.file_name());
            if !stay.iter().any(|kept| Path::new(kept).starts_with(&inside)) {
                remove_path(&entry.path())?;
            }
        }
        Ok(())
    }

    fn is_initialised(&self, path: &str) -> bool {
        self.repo.root().join(path).join(".git").exists()
    }

    async fn module(&self, path: &str) -> Result<Repo> {
        Repo::open(&self.repo.root().join(path), self.repo.env()).await
    }

    fn index_of(&self, path: &str) -> PathBuf {
        self.note(&format!("submodule-{}", &text::digest(path)[..16]))
    }

    fn git_of(&self, module: &Repo, path: &str, verb: &'static str) -> Git {
        let git = module.git_in(module.git_dir(), &self.path().join(path), verb);
        git.env("GIT_INDEX_FILE", self.index_of(path))
    }

    /// Gives the submodules that this one has.
    async fn fill(
        &self,
        path: &str,
        commit: &str,
        stay: &[String],
    ) -> Result<Vec<(String, String)>> {
        let module = self.module(path).await?;
        if !module.git("cat-file").args(["-e", commit]).ask().await?.status.success() {
            let flags = ["-q", "--no-tags", "--no-write-fetch-head", "origin", commit];
            let fetched = module.git("fetch").args(flags).within(FETCH_LIMIT).run().await;
            fetched.map_err(|error| {
                error.hint(format!("Fetch commit {commit} in `{path}` of your checkout"))
            })?;
        }
        remove_path(&self.index_of(path).with_extension("lock"))?;
        let git = |verb| self.git_of(&module, path, verb);
        self.insist(|| git("read-tree").args(["--reset", "-u", commit])).await?;
        let stay = excludes(stay.iter().filter_map(|pattern| seen_from(path, pattern)));
        self.insist(|| git("clean").args(["-ffdxq"]).args(&stay)).await?;
        remove_path(&self.path().join(path).join(".git"))?;
        let entries = git::strings(&git("ls-files").args(["-z", "--stage"]).bytes().await?);
        Ok(links(&entries, &format!("{path}/")))
    }
}

/// One of the workspace's ignore patterns, as it reads inside `folder`.
fn seen_from(folder: &str, pattern: &str) -> Option<String> {
    let (sign, rest) = pattern.split_at(usize::from(pattern.starts_with('!')));
    if !rest.trim_end_matches('/').contains('/') || rest.starts_with("**/") {
        return Some(pattern.to_owned());
    }
    let inside = rest.trim_start_matches('/').strip_prefix(&pattern_for(folder)[1..])?;
    inside.starts_with('/').then(|| format!("{sign}{inside}"))
}

/// The path and commit of each submodule among an index's entries.
fn links(entries: &[String], prefix: &str) -> Vec<(String, String)> {
    let links = entries.iter().filter_map(|entry| {
        let (details, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        Some((format!("{prefix}{path}"), details.split(' ').next()?.to_owned()))
    });
    links.collect()
}
