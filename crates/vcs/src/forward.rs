//! Bringing the user's branch and checkout forward, all the way or not at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use maverick_core::{Error, Oid, Result, text};

use crate::checkout::{Paths, Versions, on_paths, stage, versions};
use crate::files::is_real_folder;
use crate::{Branch, Repo};

/// Paths that an error names.
const MAX_NAMED: usize = 20;

/// One landing, and the checkout as it was before.
struct Forward<'a> {
    checkout: Repo,
    from: &'a Oid,
    to: &'a Oid,
    landing: Versions,
    dirty: Paths,
    /// The landing's paths that had no file.
    absent: Paths,
}

impl Repo {
    /// Brings a branch forward, along with the checkout that has it. An uncommitted file gives way
    /// only if one of the new commits, or of `taken`, holds it as it is. It stays if what lands is
    /// what was taken. If any other is in the way, or git fails, nothing changes.
    pub async fn fast_forward(
        &self,
        name: &str,
        branch: &Branch,
        to: &Oid,
        taken: &[Oid],
    ) -> Result<()> {
        let failed = |error: Error| {
            let hint = error.hint.clone();
            error
                .context(format!("Cannot land on `{name}`, so nothing was changed"))
                .hint(hint.unwrap_or_else(|| "Mend what git reports, and land again".into()))
        };
        let Some(root) = &branch.checked_out else {
            return self.move_branch(name, Some(&branch.tip.id), to).await.map_err(failed);
        };
        let forward = Forward::new(Self::open(root, self.env()).await?, &branch.tip.id, to);
        let forward = forward.await.map_err(failed)?;
        let Err(mut error) = forward.merge().await else { return Ok(()) };
        let mut left = forward.undo().await?;
        if left.is_empty() {
            let Err(again) = forward.over_edits(taken, error).await else { return Ok(()) };
            (error, left) = (again, forward.undo().await?);
        }
        if left.is_empty() {
            return Err(failed(error));
        }
        Err(error.context(format!("Cannot land on `{name}`, nor put back {}", named(&left))).hint(
            format!("Mend what git reports, run `git restore -- {}`, and land again", words(&left)),
        ))
    }
}

impl<'a> Forward<'a> {
    async fn new(checkout: Repo, from: &'a Oid, to: &'a Oid) -> Result<Self> {
        let landing = checkout.versions(from, to).await?;
        let (dirty, absent) = Default::default();
        let mut forward = Self { checkout, from, to, landing, dirty, absent };
        forward.dirty = forward.dirty_now().await?;
        forward.absent = forward.landing.keys().filter(|p| !forward.has_file(p)).cloned().collect();
        Ok(forward)
    }

    async fn merge(&self) -> Result<()> {
        let flags = [
            "-q",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
        ];
        let merge = self.checkout.git("merge").env("LC_ALL", "C").args(flags);
        merge.args([self.to.as_str()]).run().await.map_err(|error| {
            match error.causes.iter().any(|words| words.contains(" would ")) {
                true => error.hint("Commit or move the files that are in the way, and land again"),
                false => error,
            }
        })
    }

    /// Puts back the paths that were clean before a merge died midway. Gives those that it cannot.
    async fn undo(&self) -> Result<Paths> {
        for path in self.absent.iter().filter(|path| self.has_file(path)) {
            fs_err::remove_file(self.checkout.root().join(path))?;
            for folder in path.ancestors().skip(1).filter(|f| !f.as_os_str().is_empty()) {
                fs_err::remove_dir(self.checkout.root().join(folder)).ok();
            }
        }
        let touched = &self.dirty_now().await? - &self.dirty;
        if touched.is_empty() {
            return Ok(touched);
        }
        if self.restore(self.from, &touched).await.is_err() {
            // Git stops at the first file that it cannot write.
            for path in touched {
                self.restore(self.from, &Paths::from([path])).await.ok();
            }
        }
        Ok(&self.dirty_now().await? - &self.dirty)
    }

    async fn over_edits(&self, taken: &[Oid], refusal: Error) -> Result<()> {
        let (git, from, to) = (&self.checkout, self.from, self.to);
        let files = git.uncommitted_tree(from, |path, _| self.landing.contains_key(path)).await?;
        let Ok(staged) = git.git("write-tree").oid().await else { return Err(refusal) };
        let (on_disk, mut in_index) =
            (git.versions(from, &files).await?, git.versions(from, &staged).await?);
        in_index.retain(|path, _| self.landing.contains_key(path));
        let edited: Paths = on_disk.keys().chain(in_index.keys()).cloned().collect();
        if edited.is_empty() {
            return Err(refusal);
        }
        let mut along = BTreeSet::new();
        for commit in taken {
            along.extend(git.versions(from, commit).await?);
        }
        let commits = git.git("rev-list").args([format!("{from}..{to}")]).bytes().await?;
        let flags = ["--stdin", "-r", "-m", "-z", "--no-commit-id", "--no-renames"];
        let mut known = along.clone();
        known.extend(versions(&git.git("diff-tree").args(flags).stdin(commits).bytes().await?));
        let unknown = |edits: Versions| -> Paths {
            edits.into_iter().filter(|edit| !known.contains(edit)).map(|edit| edit.0).collect()
        };
        // Git sees such a file as deleted, since it has left the index and is ignored.
        let hidden = on_disk.iter().filter(|(path, new)| new.is_none() && self.has_file(path));
        let mut kept: Paths = hidden.map(|(path, _)| path.clone()).collect();
        let restaged = unknown(in_index);
        kept.extend(unknown(on_disk).into_iter().chain(restaged.iter().cloned()));
        let can_stay = |path: &PathBuf| {
            self.landing.get(path).is_some_and(|new| along.contains(&(path.clone(), new.clone())))
                && self.landing.keys().all(|other| other == path || !other.starts_with(path))
        };
        let in_the_way: Paths = kept.iter().filter(|path| !can_stay(path)).cloned().collect();
        if !in_the_way.is_empty() {
            let (names, words) = (named(&in_the_way), words(&in_the_way));
            return Err(Error::failed(format!(
                "Your uncommitted changes to {names} are in the way"
            ))
            .hint(format!(
                "Set them aside with `git stash push --all -- {words}`, and land again. \
                     `git stash show -p -u` then shows them"
            )));
        }

        // Git lets a file be once the index has it as it lands.
        let replaced = &edited - &kept;
        let behind = &git.versions(&files, to).await?.into_keys().collect::<Paths>() & &replaced;
        let forward = async {
            stage(git.git("update-index"), &replaced).await?;
            self.restore(to, &behind).await?;
            self.reset(to, &kept).await?;
            // It refuses, though, to let a file be whose deletion lands.
            let deleted = kept.iter().filter(|p| self.landing[*p].is_none() && self.has_file(p));
            let aside = deleted.map(|path| Aside::new(git.root().join(path)));
            let _aside = aside.collect::<Result<Vec<_>>>()?;
            self.merge().await
        };
        let Err(error) = forward.await else {
            return self.reset(&staged, &restaged).await.or(Ok(()));
        };
        self.restore(&files, &behind).await.ok();
        self.reset(&staged, &edited).await.ok();
        Err(error)
    }

    async fn dirty_now(&self) -> Result<Paths> {
        let changed = self.checkout.status("-uall").await?.into_iter().map(|(path, _)| path);
        Ok(changed.filter(|path| self.landing.contains_key(path)).collect())
    }

    fn has_file(&self, path: &Path) -> bool {
        let root = self.checkout.root();
        path.parent().is_some_and(|folder| is_real_folder(root, folder))
            && root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
    }

    async fn restore(&self, source: &Oid, paths: &Paths) -> Result<()> {
        let flags = ["--staged", "--worktree", "--source", source.as_str()];
        on_paths(self.checkout.git("restore").args(flags), paths).await
    }

    /// Changes only the index.
    async fn reset(&self, source: &Oid, paths: &Paths) -> Result<()> {
        on_paths(self.checkout.git("reset").args(["-q", source.as_str()]), paths).await
    }
}

/// A file that is under another name, beside its own, until this is dropped.
struct Aside {
    path: PathBuf,
    meanwhile: PathBuf,
}

impl Aside {
    fn new(path: PathBuf) -> Result<Self> {
        let mut meanwhile = path.clone().into_os_string();
        meanwhile.push(format!(".kept-{}", std::process::id()));
        fs_err::rename(&path, &meanwhile)?;
        Ok(Self { path, meanwhile: meanwhile.into() })
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        fs_err::rename(&self.meanwhile, &self.path).ok();
    }
}

fn named(paths: &Paths) -> String {
    text::quoted(paths.iter().take(MAX_NAMED).map(|path| path.display()))
}

/// The paths as words for a shell.
fn words(paths: &Paths) -> String {
    let quote = |path: &PathBuf| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
    paths.iter().take(MAX_NAMED).map(quote).collect::<Vec<_>>().join(" ")
}
