//! Finds a Python project's tests, and whether `unittest` can run them all.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::install::is_plain;
use crate::detect::Project;

const MAX_FOLDERS: usize = 2_000;
const MAX_FILES: usize = 200;
const SKIPPED: [&str; 7] =
    ["build", "dist", "node_modules", "site-packages", "target", "third_party", "vendor"];

pub(super) enum Suite {
    Unittest { arguments: String },
    Pytest,
}

impl Suite {
    pub(super) fn find(project: &Project) -> Option<Self> {
        let mut discoveries = BTreeSet::new();
        for file in test_files(project.root) {
            let text = project.text(&file);
            let starts = |prefixes: &[&str]| {
                text.lines().any(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)))
            };
            let has_bare_class =
                text.lines().any(|line| line.starts_with("class Test") && !line.contains('('));
            if starts(&["import pytest", "from pytest", "def test", "async def test"])
                || has_bare_class && !text.contains("TestCase")
            {
                return Some(Self::Pytest);
            }
            if text.contains("def test") {
                discoveries.insert(discovery(project, &file));
            }
        }
        match (discoveries.pop_first()?, discoveries.is_empty()) {
            (Some(arguments), true) => Some(Self::Unittest { arguments }),
            _ => Some(Self::Pytest),
        }
    }
}

/// The arguments with which `unittest` finds a file. It only descends into packages.
fn discovery(project: &Project, file: &Path) -> Option<String> {
    let is_package = |folder: &&Path| project.root.join(folder).join("__init__.py").exists();
    let start =
        file.ancestors().skip(1).find(|folder| !is_package(folder)).unwrap_or(Path::new(""));
    let pattern =
        if file.file_name()?.to_str()?.starts_with("test") { "" } else { " -p *_test.py" };
    match start.to_str()? {
        "" => Some(format!("discover{pattern}")),
        start => is_plain(start).then(|| format!("discover -s {start}{pattern}")),
    }
}

/// Relative paths, the shallowest first.
fn test_files(root: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), VecDeque::from([PathBuf::new()]));
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = folders.pop_front().filter(|_| files.len() < MAX_FILES) else { break };
        let entries = fs_err::read_dir(root.join(&folder)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(fs_err::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Ok(kind) = entry.file_type() else { continue };
            let is_test =
                name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py");
            if kind.is_dir() && !name.starts_with('.') && !SKIPPED.contains(&name.as_str()) {
                folders.push_back(folder.join(name));
            } else if kind.is_file() && is_test {
                files.push(folder.join(name));
            }
        }
    }
    files
}
