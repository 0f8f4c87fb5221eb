//! A policy's paths, resolved against the file system. Every backend starts from this one reading.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use maverick_core::{Error, Result};

use crate::Policy;

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Debug, Default)]
pub(crate) struct Rules {
    /// Real paths that exist. A folder sorts before everything inside it.
    pub(crate) paths: BTreeMap<PathBuf, Access>,
    /// The symbolic links that lead to the granted paths, with their targets.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
}

impl Rules {
    pub(crate) fn new(policy: &Policy) -> Result<Self> {
        let hidden = resolve_all(&policy.hidden)?;
        // Name resolution goes on working when this file is a link into a hidden folder.
        let resolver = [PathBuf::from("/etc/resolv.conf")];
        let readable = resolve_all(policy.readable.iter().chain(&resolver))?;
        let writable = resolve_all(policy.writable.iter().chain(policy.temp_folder()))?;

        let mut rules = Self::default();
        rules.paths.extend(hidden.into_iter().map(|hidden| (hidden.path, Access::Hidden)));
        for (grants, access) in [(&readable, Access::Read), (&writable, Access::Write)] {
            for grant in grants {
                // An earlier command could have planted such a link, to aim the grant at a secret.
                let planted = grant
                    .links
                    .iter()
                    .find(|(link, _)| writable.iter().any(|folder| link.starts_with(&folder.path)));
                if let Some((link, _)) = planted {
                    tracing::warn!(?link, "A link in a writable folder grants nothing");
                    continue;
                }
                rules.paths.insert(grant.path.clone(), access);
                rules.links.extend_from_slice(&grant.links);
            }
        }
        Ok(rules)
    }

    /// What the deepest rule at or above the real `path` allows.
    pub(crate) fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|path| self.paths.get(path)).copied().unwrap_or(Access::Read)
    }

    /// Fails if `path`, which a command cannot start without, is hidden.
    pub(crate) fn require(&self, path: &Path) -> Result<()> {
        match Resolved::new(path) {
            Some(real) if self.access(&real.path) == Access::Hidden => {
                Err(Error::refused(format!("The sandbox hides `{}`", path.display()))
                    .hint("Add it to `sandbox.read` in `maverick.yaml`"))
            }
            _ => Ok(()),
        }
    }

    /// The writable folders above a path that is not writable. Renaming one would move that path
    /// out from under its rule.
    pub(crate) fn pinned(&self) -> impl Iterator<Item = &Path> {
        let restricted = self.paths.iter().filter(|(_, access)| **access != Access::Write);
        restricted
            .flat_map(|(path, _)| path.ancestors())
            .filter(|folder| self.access(folder) == Access::Write)
    }
}

fn resolve_all<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<Resolved>> {
    let mut resolved = Vec::new();
    for path in paths {
        if path.is_relative() {
            let message = format!("The sandbox path `{}` is not absolute", path.display());
            return Err(Error::usage(message));
        }
        resolved.extend(Resolved::new(path));
    }
    Ok(resolved)
}

/// Where an absolute path really is, and the symbolic links on the way there.
pub(crate) struct Resolved {
    pub(crate) path: PathBuf,
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
}

impl Resolved {
    /// `None` when the path does not exist.
    pub(crate) fn new(path: &Path) -> Option<Self> {
        let mut resolved = Self { path: "/".into(), links: Vec::new() };
        resolved.walk(path)?;
        Some(resolved)
    }

    fn walk(&mut self, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::RootDir => self.path = "/".into(),
                Component::ParentDir => _ = self.path.pop(),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    self.path.push(name);
                    if self.path.symlink_metadata().ok()?.is_symlink() {
                        let target = self.path.read_link().ok()?;
                        self.links.push((self.path.clone(), target.clone()));
                        if self.links.len() > MAX_LINKS {
                            return None;
                        }
                        self.path.pop();
                        self.walk(&target)?;
                    }
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn resolves_as_the_system_does() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        let links = [("rel", "a/b"), ("a/up", "../rel/.."), ("loop", "loop"), ("dead", "gone")];
        links.iter().for_each(|(link, target)| symlink(target, root.join(link)).unwrap());
        symlink(root.join("a/up"), root.join("abs")).unwrap();
        for path in ["a/./b/", "rel/..", "a/up/b", "abs/up/b", "loop", "dead", "gone/.."] {
            let path = root.join(path);
            let ours = Resolved::new(&path).map(|resolved| resolved.path);
            assert_eq!(ours, path.canonicalize().ok(), "{path:?}");
        }
    }

    #[test]
    fn a_relative_path_is_an_error() {
        let error = Rules::new(&Policy { hidden: vec![".ssh".into()], ..Policy::default() });
        assert_eq!(error.unwrap_err().to_string(), "The sandbox path `.ssh` is not absolute");
    }
}
