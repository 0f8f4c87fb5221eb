//! Which files a bead means to change, and which it must leave alone.

use std::path::{Component, Path};

use globset::GlobBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Files, folders or globs, relative to the top of the repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileScope {
    /// Files that the unit adds.
    pub create: Vec<String>,
    /// Existing files that the unit changes or deletes.
    pub modify: Vec<String>,
    /// Files that the unit must not change.
    pub protect: Vec<String>,
}

impl FileScope {
    pub fn written(&self) -> impl Iterator<Item = &str> {
        self.create.iter().chain(&self.modify).map(String::as_str)
    }

    /// Whether both may write one file. An empty scope overlaps nothing.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.written().any(|a| other.written().any(|b| covers(a, b) || covers(b, a)))
    }

    /// Whether `path` is protected. Naming it under `create` or `modify` lifts a wider rule.
    pub fn protects(&self, path: &str) -> bool {
        self.protect.iter().any(|pattern| covers(pattern, path))
            && !self.written().any(|written| tidy(written) == path)
    }
}

/// Whether `pattern` is `path`, a folder above it, or a glob that matches it.
pub fn covers(pattern: &str, path: &str) -> bool {
    let (pattern, path) = (tidy(pattern), tidy(path));
    if Path::new(path).starts_with(pattern) {
        return true;
    }
    pattern.contains(['*', '?', '[', '{'])
        && GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .is_ok_and(|glob| glob.compile_matcher().is_match(path))
}

/// Whether a path is relative and never climbs.
pub fn stays_inside(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Maverick's own files, which belong to the checkout and never to a bead's commit.
pub fn is_ours(path: &str) -> bool {
    path == "maverick.yaml" || Path::new(path).starts_with(".maverick")
}

fn tidy(path: &str) -> &str {
    match path.trim().trim_start_matches("./").trim_end_matches('/') {
        "." => "",
        path => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes(path: &str) -> FileScope {
        FileScope { modify: vec![path.to_owned()], ..FileScope::default() }
    }

    #[test]
    fn overlap_sees_folders_and_globs() {
        for (a, b, overlaps) in [
            ("src/a.rs", "./src/a.rs", true),
            ("src/", "src/a.rs", true),
            ("src/*.rs", "src/a.rs", true),
            ("app/[id].tsx", "app/[id].tsx", true),
            ("src/*.rs", "src/x/a.rs", false),
            ("src/a", "src/ab", false),
        ] {
            assert_eq!(writes(a).overlaps(&writes(b)), overlaps, "{a} {b}");
        }
    }

    #[test]
    fn a_named_file_is_lifted_from_a_protected_folder() {
        let scope = FileScope { protect: vec!["src".into()], ..writes("src/a.rs") };
        assert!(scope.protects("src/b.rs"));
        assert!(!scope.protects("src/a.rs"));
    }
}
