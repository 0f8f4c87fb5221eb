//! Files in the user's checkout. A cloned repository can hold links that point anywhere, so no
//! path is followed out of it.

use std::io::{BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use maverick_core::{Context, Error, Result, TaskName};

pub(crate) struct Checkout {
    root: PathBuf,
    dir: Dir,
}

/// The largest document that is read: a PRD, a plan or a work unit.
pub(crate) const MAX_DOCUMENT: u64 = 1 << 20;

pub(crate) fn task_file(task: &TaskName, name: &str) -> String {
    format!(".maverick/tasks/{task}/{name}")
}

impl Checkout {
    pub(crate) fn open(root: &Path) -> Result<Self> {
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority()).map_err(|error| {
            Error::failed(format!("Cannot open `{}`", root.display()))
                .cause(error)
                .hint("If the repository has moved, run any `maverick` command in its new place")
        })?;
        Ok(Self { root: root.to_owned(), dir })
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.dir.exists(path)
    }

    pub(crate) fn has_file(&self, path: &str) -> bool {
        self.dir.is_file(path)
    }

    /// Absent if there is no such file.
    pub(crate) fn read(&self, path: &str) -> Result<Option<String>> {
        read_text(path, self.dir.open(path))
    }

    /// The names in a folder, sorted.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.dir.read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Writes the whole file or none of it, and makes its folder if need be.
    pub(crate) fn write(&self, path: &str, content: &str) -> Result<()> {
        let write = || {
            if let Some((folder, _)) = path.rsplit_once('/') {
                self.dir.create_dir_all(folder)?;
            }
            let partial = format!("{path}.{}.partial", uuid::Uuid::new_v4().simple());
            self.dir
                .write(&partial, content)
                .and_then(|()| self.dir.rename(&partial, &self.dir, path))
                .inspect_err(|_| drop(self.dir.remove_file(&partial)))
        };
        write().context(|| format!("Cannot write `{path}`"))
    }

    /// Writes the file, and keeps any different one that was there as `PATH.N.old`.
    pub(crate) fn replace(&self, path: &str, content: &str) -> Result<Option<String>> {
        let kept = match self.read(path)? {
            Some(old) if old != content => {
                let free = (1..).map(|n| format!("{path}.{n}.old")).find(|name| !self.exists(name));
                free.map(|name| self.write(&name, &old).map(|()| name)).transpose()?
            }
            _ => None,
        };
        self.write(path, content)?;
        Ok(kept)
    }

    /// Has git ignore those of a task's files that hold agents' and commands' output.
    pub(crate) fn keep_out_of_git(&self, task: &TaskName) -> Result<()> {
        let path = task_file(task, ".gitignore");
        if self.exists(&path) {
            Ok(())
        } else {
            self.write(&path, "runs/\nLOOP-ESCALATION.md\n*.old\n")
        }
    }

    /// Removes a file, if it is there.
    pub(crate) fn remove(&self, path: &str) -> Result<()> {
        if self.exists(path) {
            self.dir.remove_file(path).context(|| format!("Cannot remove `{path}`"))
        } else {
            Ok(())
        }
    }

    /// Whether another folder has the same file in the same place.
    pub(crate) fn has_same(&self, path: &str, other: &Self) -> bool {
        let content = |side: &Self| {
            let file = side.has_file(path).then(|| side.dir.open(path).ok())??;
            Some(BufReader::new(file).bytes().map_while(Result::ok))
        };
        content(self).zip(content(other)).is_some_and(|(ours, theirs)| ours.eq(theirs))
    }

    /// Copies a file to the same place in another folder.
    pub(crate) fn copy_to(&self, path: &str, other: &Self) -> Result<()> {
        let copy = || {
            if let Some((folder, _)) = path.rsplit_once('/') {
                other.dir.create_dir_all(folder)?;
            }
            other.dir.remove_file(path).ok();
            self.dir.copy(path, &other.dir, path)
        };
        copy().map(drop).context(|| format!("Cannot copy `{path}` into a workspace"))
    }
}

/// The text of a file that a person wrote, or nothing if it does not exist.
pub(crate) fn read_text(name: &str, file: std::io::Result<impl Read>) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match file.and_then(|file| file.take(MAX_DOCUMENT + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::failed(format!("Cannot read `{name}`")).cause(error)),
        Ok(length) if length as u64 > MAX_DOCUMENT => {
            Err(Error::failed(format!("`{name}` is larger than the limit of 1 MiB"))
                .hint("Shorten it"))
        }
        Ok(_) => String::from_utf8(bytes).map(Some).map_err(|error| {
            Error::failed(format!("`{name}` is not UTF-8")).cause(error).hint("Save it as UTF-8")
        }),
    }
}
