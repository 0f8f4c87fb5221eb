//! Decides which paths a run may change, and remembers what it was refused.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use maverick_core::{Context, Error, Result, lock};

use crate::report::with_hint;
use crate::{MayEdit, folder};

const MAX_DENIED: usize = 20;
const MAX_PATH: usize = 4096;

pub(crate) struct Workspace {
    pub(crate) dir: Dir,
    /// The path as given, and with its links resolved. Agents use either.
    roots: [PathBuf; 2],
    may_edit: MayEdit,
    /// Paths that the agent would run code from.
    guarded: &'static [&'static str],
    denied: Mutex<Vec<String>>,
}

impl Workspace {
    pub(crate) fn open(
        root: &Path,
        may_edit: MayEdit,
        guarded: &'static [&'static str],
    ) -> Result<Self> {
        let roots = [root.to_owned(), fs_err::canonicalize(root)?];
        let dir = folder::open(root).context(|| format!("Cannot open `{}`", root.display()))?;
        Ok(Self { dir, roots, may_edit, guarded, denied: Mutex::default() })
    }

    /// Where a path leads, relative to the workspace. The place need not exist.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf> {
        if path.as_os_str().len() > MAX_PATH {
            return Err(Error::usage("The path is too long"));
        }
        let inside = self.roots.iter().find_map(|root| path.strip_prefix(root).ok());
        let real = self.follow(inside.unwrap_or(path)).map_err(|_| {
            Error::refused(format!("`{}` is not inside the workspace", path.display()))
                .hint("No setting grants that")
        })?;
        if real.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            let message = format!("`{}` belongs to git", path.display());
            return Err(Error::refused(message).hint("No setting grants that"));
        }
        Ok(real)
    }

    /// Allows a write to a path, which goes through a link at its end.
    pub(crate) async fn editable(&self, path: &Path) -> Result<PathBuf> {
        let real = self.resolve(path)?;
        self.ask(&real).await.map(|()| real)
    }

    /// Allows a change to the name at the end of a path, even if that is a link.
    pub(crate) async fn entry(&self, path: &Path) -> Result<PathBuf> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(Error::usage(format!("`{}` names no file", path.display())));
        };
        let entry = self.resolve(parent)?.join(name);
        if name.eq_ignore_ascii_case(".git") {
            self.resolve(Path::new(name))?;
        }
        self.ask(&entry).await.map(|()| entry)
    }

    /// Opens the folder of an allowed entry. It follows no link, so that one put there since
    /// the check leads nowhere.
    pub(crate) fn parent(&self, entry: &Path) -> io::Result<Dir> {
        let mut names = entry.parent().into_iter().flatten();
        names.try_fold(self.dir.try_clone()?, |dir, name| dir.open_dir_nofollow(name))
    }

    /// Creates and opens a folder, also without following a link.
    pub(crate) fn create_folder(&self, path: &Path) -> io::Result<Dir> {
        path.iter().try_fold(self.dir.try_clone()?, |dir, name| match dir.create_dir(name) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => dir.open_dir_nofollow(name),
        })
    }

    /// Notes a refusal for the report, which masks it before cutting it short.
    pub(crate) fn deny(&self, refusal: &Error) {
        let mut denied = lock(&self.denied);
        let refusal = with_hint(refusal);
        if denied.len() < MAX_DENIED && !denied.contains(&refusal) {
            denied.push(refusal);
        }
    }

    pub(crate) fn denied(&self) -> Vec<String> {
        lock(&self.denied).clone()
    }

    async fn ask(&self, real: &Path) -> Result<()> {
        let lower = PathBuf::from(real.as_os_str().to_ascii_lowercase());
        if self.guarded.iter().any(|guarded| lower.starts_with(guarded)) {
            return Err(Error::refused(format!(
                "`{}` can make this agent run code",
                real.display()
            ))
            .hint("Editing it takes `--permission full`, or another provider"));
        }
        if (self.may_edit)(real.to_owned()).await {
            return Ok(());
        }
        Err(Error::refused(format!("`{}` may not be edited", real.display()))
            .hint("Paths that git ignores are never edited; `.gitignore` decides which"))
    }

    fn follow(&self, path: &Path) -> io::Result<PathBuf> {
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if real.pop() => {}
                Component::Normal(name) => {
                    real.push(name);
                    if self.dir.symlink_metadata(&real).is_ok() {
                        real = self.dir.canonicalize(&real)?;
                        real = real.strip_prefix(".").unwrap_or(&real).to_owned();
                    }
                }
                _ => return Err(io::ErrorKind::PermissionDenied.into()),
            }
        }
        Ok(real)
    }
}
