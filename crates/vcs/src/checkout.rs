//! The user's checkout: reading what is uncommitted there, and bringing it forward.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use maverick_core::{Error, Oid, Result, text};

use crate::git::{self, Git};
use crate::leftovers::{excludes, is_never_added};
use crate::{Branch, Repo};

/// A path, and its mode and content after a change.
type Version = (String, String);

impl Repo {
    /// Paths in the checkout that differ from its commit. An untracked folder is one path.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        self.status("-unormal").await
    }

    /// The tree of `head` with the checkout's changes to the paths that `take` accepts. The
    /// checkout and its index stay as they are.
    pub async fn uncommitted_tree(&self, head: &Oid, take: impl Fn(&str) -> bool) -> Result<Oid> {
        let mut paths = self.status("-uall").await?;
        // What is still listed as a folder is a repository of its own.
        paths.retain(|path| !path.ends_with('/') && !is_never_added(Path::new(path)) && take(path));
        let scratch = tempfile::tempdir()?;
        let git = |verb| self.git(verb).env("GIT_INDEX_FILE", scratch.path().join("index"));
        git("read-tree").args([head.as_str()]).run().await?;
        stage(git("update-index"), &paths).await?;
        git("write-tree").oid().await
    }

    /// The checkout's ignored files that match these ignore patterns too.
    pub async fn ignored_matching(&self, patterns: &[String]) -> Result<Vec<String>> {
        let list = self.git("ls-files").args(["-z", "--others", "--ignored"]);
        let matching = list.args(excludes(patterns)).bytes().await?;
        let check = self.git("check-ignore").env("GIT_LITERAL_PATHSPECS", "0");
        Ok(git::strings(&check.args(["-z", "--stdin"]).stdin(matching).ask().await?.stdout))
    }

    /// Brings a branch forward, along with the checkout that has it. An uncommitted file gives way
    /// only if one of the new commits, or of `taken`, holds it as it is. If any other is in the
    /// way, nothing changes.
    pub async fn fast_forward(
        &self,
        name: &str,
        branch: &Branch,
        to: &Oid,
        taken: &[Oid],
    ) -> Result<()> {
        let Some(checkout) = &branch.checked_out else {
            return self.move_branch(name, Some(&branch.tip.id), to).await;
        };
        let checkout = Self::open(checkout, self.env()).await?;
        match checkout.merge_forward(to).await {
            Ok(()) => Ok(()),
            Err(refusal) => checkout.forward_over_edits(&branch.tip.id, to, taken, refusal).await,
        }
    }

    async fn forward_over_edits(
        &self,
        from: &Oid,
        to: &Oid,
        taken: &[Oid],
        refusal: Error,
    ) -> Result<()> {
        let landing: HashSet<_> = self.changed_files(from, to).await?.into_iter().collect();
        let files = self.uncommitted_tree(from, |path| landing.contains(path)).await?;
        let Ok(staged) = self.git("write-tree").oid().await else { return Err(refusal) };
        let mut edits = self.versions(from, &files).await?;
        edits.extend(self.versions(from, &staged).await?);
        edits.retain(|(path, _)| landing.contains(path));
        if edits.is_empty() {
            return Err(refusal);
        }
        let commits = self.git("rev-list").args([format!("{from}..{to}")]).bytes().await?;
        let flags = ["--stdin", "-r", "-m", "-z", "--no-commit-id", "--no-renames"];
        let mut known = versions(&self.git("diff-tree").args(flags).stdin(commits).list().await?);
        for commit in taken {
            known.extend(self.versions(from, commit).await?);
        }
        let in_the_way: BTreeSet<_> = edits.difference(&known).map(|(path, _)| path).collect();
        if !in_the_way.is_empty() {
            let paths = text::quoted(in_the_way.iter().take(20));
            return Err(Error::failed(format!(
                "Your uncommitted changes to {paths} are in the way"
            )));
        }

        // Git lets a file be once the index has it as it lands.
        let edited: Vec<_> = edits.into_iter().map(|(path, _)| path).collect();
        let mut behind = self.changed_files(&files, to).await?;
        behind.retain(|path| edited.binary_search(path).is_ok());
        let forward = async {
            stage(self.git("update-index"), &edited).await?;
            self.restore(to, &behind).await?;
            self.merge_forward(to).await
        };
        let Err(error) = forward.await else { return Ok(()) };
        self.restore(&files, &behind).await.ok();
        on_paths(self.git("reset").args(["-q", staged.as_str()]), &edited).await.ok();
        Err(error)
    }

    async fn merge_forward(&self, to: &Oid) -> Result<()> {
        let flags = [
            "-q",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
        ];
        self.git("merge").args(flags).args([to.as_str()]).run().await
    }

    async fn restore(&self, source: &Oid, paths: &[String]) -> Result<()> {
        let flags = ["--staged", "--worktree", "--source", source.as_str()];
        on_paths(self.git("restore").args(flags), paths).await
    }

    async fn versions(&self, from: &Oid, to: &Oid) -> Result<BTreeSet<Version>> {
        Ok(versions(&self.difference(&["-z", "--no-renames"], from, to).list().await?))
    }

    async fn status(&self, untracked: &str) -> Result<Vec<String>> {
        let flags = ["--porcelain", "-z", "--no-renames", untracked, "--ignore-submodules=dirty"];
        let entries = self.git("status").args(flags).list().await?;
        Ok(entries.iter().filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }
}

/// Makes these paths in the index what they are on disk.
async fn stage(update_index: Git, paths: &[String]) -> Result<()> {
    let flags = ["--add", "--remove", "--replace", "-z", "--stdin"];
    update_index.args(flags).stdin(paths.join("\0")).run().await
}

/// With no paths, git would take the command to be for all of them.
async fn on_paths(git: Git, paths: &[String]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    git.args(["--pathspec-from-file=-", "--pathspec-file-nul"]).stdin(paths.join("\0")).run().await
}

/// Reads a raw diff, whose fields are `:MODE MODE ID ID STATUS` and a path in turn.
fn versions(fields: &[String]) -> BTreeSet<Version> {
    let changes = fields.chunks_exact(2).filter_map(|change| {
        let details: Vec<_> = change[0].split(' ').collect();
        Some((change[1].clone(), format!("{} {}", details.get(1)?, details.get(3)?)))
    });
    changes.collect()
}
