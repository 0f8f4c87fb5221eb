//! Reading and combining commits, with no checkout involved.

use maverick_core::{Error, Oid, Result};

use crate::{Author, Commit, Repo, git};

/// Two commits, combined.
#[derive(Clone, Debug)]
pub struct Merge {
    /// Holds conflict markers where there are conflicts.
    pub tree: Oid,
    pub conflicts: Vec<String>,
    /// Git's words on the conflicts that leave no markers, such as a deleted or moved file.
    pub notes: Vec<String>,
    pub clean: bool,
}

impl Repo {
    /// Whether `tip` is `commit`, or descends from it.
    pub async fn contains(&self, tip: &Oid, commit: &Oid) -> Result<bool> {
        if tip == commit {
            return Ok(true);
        }
        let args = ["--is-ancestor", commit.as_str(), tip.as_str()];
        Ok(self.git("merge-base").args(args).ask().await?.status.success())
    }

    /// The empty first commit stands in where only one of the two grew from it.
    pub async fn merge_base(&self, a: &Oid, b: &Oid) -> Result<Oid> {
        match self.git("merge-base").args([a.as_str(), b.as_str()]).oid().await {
            Err(error) => match self.empty_root_of(a).await? {
                Some(root) => Ok(root),
                None => self.empty_root_of(b).await?.ok_or(error),
            },
            found => found,
        }
    }

    /// In a conflict, `ours` is the first side.
    pub async fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        let flags = ["--write-tree", "-z", "--name-only"];
        let git = || self.git("merge-tree").args(flags);
        let sides = [ours.as_str(), theirs.as_str()];
        let output = match git().args(sides).ask().await {
            // The user made a first commit of their own while a task grew from the empty one.
            Err(_) if self.empty_root_of(theirs).await?.is_some() => {
                git().args(["--allow-unrelated-histories"]).args(sides).ask().await?
            }
            other => other?,
        };
        // An empty field parts the conflicted files from the messages.
        let gap =
            output.stdout.windows(2).position(|pair| pair == [0, 0]).unwrap_or(output.stdout.len());
        let (files, messages) = output.stdout.split_at(gap);
        let notes = git::strings(messages).into_iter().filter(|message| {
            message.starts_with("CONFLICT (")
                && message.contains("): ")
                && !message.contains("Merge conflict in")
        });
        let notes = notes.map(|note| {
            note.trim().replace(ours.as_str(), "the branch").replace(theirs.as_str(), "this change")
        });
        let mut fields = git::strings(files).into_iter();
        let tree = fields.next().map(Oid::new).ok_or_else(|| {
            Error::failed("`git merge-tree` failed")
                .cause(String::from_utf8_lossy(&output.stderr).trim())
        })?;
        Ok(Merge {
            tree,
            conflicts: fields.collect(),
            notes: notes.collect(),
            clean: output.status.success(),
        })
    }

    /// Makes on top of `onto` the change that leads from the commit `from` to `tree`.
    pub async fn apply(&self, from: &Oid, tree: &Oid, onto: &Commit) -> Result<Merge> {
        let ours = self.commit_tree(&onto.tree, &[from], "Ours", Author::Maverick).await?;
        let theirs = self.commit_tree(tree, &[from], "Theirs", Author::Maverick).await?;
        self.merge(&ours.id, &theirs.id).await
    }

    /// How many of the commits that `to` has and `from` lacks have no signature, if the user signs.
    pub async fn unsigned(&self, from: &Oid, to: &Oid) -> Result<usize> {
        if !self.signs() {
            return Ok(0);
        }
        let commits = self.git("rev-list").args(["--header", &format!("{from}..{to}")]);
        Ok(commits.list().await?.iter().filter(|commit| !commit.contains("\ngpgsig")).count())
    }

    /// The paths that differ between two commits or trees.
    pub async fn changed_files(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        if from == to {
            return Ok(Vec::new());
        }
        self.difference(&["-z", "--name-only", "--no-renames"], from, to).list().await
    }

    pub async fn diff(&self, from: &Oid, to: &Oid) -> Result<String> {
        self.difference(&["--patch", "--find-renames", "--irreversible-delete"], from, to)
            .text()
            .await
    }

    /// A line for each changed file, and the totals.
    pub async fn stat(&self, from: &Oid, to: &Oid) -> Result<String> {
        self.stat_of(from, to, 60).await
    }

    /// The same, for up to this many files.
    pub async fn stat_of(&self, from: &Oid, to: &Oid, files: usize) -> Result<String> {
        let count = format!("--stat-count={files}");
        self.difference(&["--stat=76", &count, "--find-renames"], from, to).text().await
    }

    /// The short id and subject of each commit that `to` has and `from` lacks, oldest first.
    pub async fn subjects(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let flags = ["--reverse", "--topo-order", "--no-commit-header", "--format=%h %s"];
        let log = self.git("rev-list").args(flags).args([format!("{from}..{to}")]).text().await?;
        Ok(log.lines().map(str::to_owned).collect())
    }

    /// Every path in a commit or tree.
    pub async fn files(&self, commit: &Oid) -> Result<Vec<String>> {
        Ok(self.blobs(commit).await?.into_iter().map(|(path, _)| path).collect())
    }

    /// Every path in a commit or tree, with its content's id.
    pub async fn blobs(&self, commit: &Oid) -> Result<Vec<(String, Oid)>> {
        let entries = self.git("ls-tree").args(["-r", "-z", commit.as_str()]).list().await?;
        let blobs = entries.iter().filter_map(|entry| {
            let (details, path) = entry.split_once('\t')?;
            Some((path.to_owned(), Oid::new(details.rsplit(' ').next()?)))
        });
        Ok(blobs.collect())
    }

    /// Those of `files` that hold a conflict's first marker, as git wrote it, in `tree`.
    pub async fn with_conflict_markers(&self, tree: &Oid, files: &[String]) -> Result<Vec<String>> {
        let flags = [
            "-l",
            "-z",
            "-E",
            "--no-color",
            "-e",
            "^(<{7}|>{7}) [0-9a-f]{40}",
            tree.as_str(),
            "--",
        ];
        let output = self.git("grep").args(flags).args(files).ask().await?;
        let found = git::strings(&output.stdout);
        Ok(found.iter().filter_map(|hit| Some(hit.split_once(':')?.1.to_owned())).collect())
    }

    pub(crate) fn difference(&self, flags: &[&str], from: &Oid, to: &Oid) -> git::Git {
        self.git("diff-tree").args(["-r"]).args(flags).args([from.as_str(), to.as_str()])
    }
}
