//! Submodules in a workspace: plain files, written from the stores of the user's own checkout.
//!
//! They get no git folder and `.gitmodules` is never read, so nothing that an agent writes names
//! a command or an address for git.

use std::path::Path;

use maverick_core::{Context, Result, text};

use crate::files::{is_real_folder, remove_path};
use crate::repo::FETCH_LIMIT;
use crate::{Repo, Workspace, git};

impl Workspace {
    /// Fills each submodule that the checkout has too, at any depth.
    pub(crate) async fn fill_submodules(&self) -> Result<()> {
        if !self.repo.root().join(".gitmodules").exists() {
            return Ok(());
        }
        let mut pending = links(&self.git("ls-files").args(["-z", "--stage"]).list().await?, "");
        while let Some((path, commit)) = pending.pop() {
            if self.repo.root().join(&path).join(".git").exists()
                && is_real_folder(self.path(), Path::new(&path))
            {
                let filled = self.fill(&path, &commit).await;
                pending.extend(filled.context(|| format!("Cannot fill the submodule `{path}`"))?);
            }
        }
        Ok(())
    }

    /// Gives the submodules that this one has.
    async fn fill(&self, path: &str, commit: &str) -> Result<Vec<(String, String)>> {
        let module = Repo::open(&self.repo.root().join(path), self.repo.env()).await?;
        if !module.git("cat-file").args(["-e", commit]).ask().await?.status.success() {
            let flags = ["-q", "--no-tags", "--no-write-fetch-head", "origin", commit];
            let fetched = module.git("fetch").args(flags).within(FETCH_LIMIT).run().await;
            fetched.map_err(|error| {
                error.hint(format!("Fetch commit {commit} in `{path}` of your checkout"))
            })?;
        }
        let folder = self.path().join(path);
        let index = self.note(&format!("submodule-{}", &text::digest(path)[..16]));
        remove_path(&index.with_extension("lock"))?;
        let git =
            |verb| module.git_in(module.git_dir(), &folder, verb).env("GIT_INDEX_FILE", &index);
        self.insist(|| git("read-tree").args(["--reset", "-u", commit])).await?;
        self.insist(|| git("clean").args(["-ffdq"])).await?;
        remove_path(&folder.join(".git"))?;
        let entries = git::strings(&git("ls-files").args(["-z", "--stage"]).bytes().await?);
        Ok(links(&entries, &format!("{path}/")))
    }
}

/// The path and commit of each submodule among an index's entries.
fn links(entries: &[String], prefix: &str) -> Vec<(String, String)> {
    let links = entries.iter().filter_map(|entry| {
        let (details, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
        Some((format!("{prefix}{path}"), details.split(' ').next()?.to_owned()))
    });
    links.collect()
}
