//! What kind of project a folder holds, and the commands that check it.
//!
//! The commands suit a fresh worktree in which only `sync_cmd` has the network, and only the
//! worktree and the package caches are writable.

mod node;
mod python;
#[cfg(test)]
mod tests;

use std::path::Path;

use maverick_core::config::{CommandLine, Validation};

/// What `maverick init` writes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detected {
    /// `rust`, `python`, `nodejs` or `go`.
    pub project_type: Option<&'static str>,
    pub validation: Validation,
}

/// Of several kinds in one folder, the first that has tests counts. `on_path` tells whether a
/// program is installed.
pub fn detect(root: &Path, on_path: &dyn Fn(&str) -> bool) -> Detected {
    let project = Project { root, on_path };
    let kinds = [
        ("rust", rust(&project)),
        ("go", go(&project)),
        ("python", python::declared(&project)),
        ("nodejs", node::commands(&project)),
    ];
    let found = kinds.into_iter().filter_map(|(kind, commands)| Some((kind, commands?)));
    let best = found
        .min_by_key(|(_, commands)| commands.test_cmd.is_empty())
        .or_else(|| Some(("python", python::undeclared(&project)?)));
    let (project_type, validation) = best.unzip();
    let mut validation = validation.unwrap_or_default();
    if validation.test_cmd.is_empty() && makes_test(&project) {
        validation.test_cmd = words("make test");
    }
    Detected { project_type, validation }
}

/// Whether a file, at any depth, declares dependencies.
pub fn is_manifest(path: &str) -> bool {
    const NAMES: [&str; 8] = [
        "Cargo.toml",
        "go.mod",
        "go.work",
        "package.json",
        "pnpm-workspace.yaml",
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
    ];
    let name = file_name(path);
    let in_folder = Path::new(path).parent().is_some_and(|folder| folder.ends_with("requirements"));
    NAMES.contains(&name) || name.ends_with(".txt") && (name.contains("requirements") || in_folder)
}

/// Whether a file, at any depth, is one that installing writes.
pub fn is_lockfile(path: &str) -> bool {
    const NAMES: [&str; 11] = [
        "Cargo.lock",
        "bun.lock",
        "bun.lockb",
        "go.sum",
        "go.work.sum",
        "npm-shrinkwrap.json",
        "package-lock.json",
        "pnpm-lock.yaml",
        "poetry.lock",
        "uv.lock",
        "yarn.lock",
    ];
    NAMES.contains(&file_name(path))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct Project<'a> {
    root: &'a Path,
    on_path: &'a dyn Fn(&str) -> bool,
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// Empty when the file cannot be read. The project's own tools will say why.
    fn text(&self, path: impl AsRef<Path>) -> String {
        let bytes = fs_err::read(self.root.join(path)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
    }

    fn toml(&self, path: &str) -> serde_json::Value {
        toml::from_str(&self.text(path)).unwrap_or_default()
    }

    fn runs(&self, program: &str) -> bool {
        (self.on_path)(program)
    }
}

fn rust(project: &Project) -> Option<Validation> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let workspace = &project.toml("Cargo.toml")["workspace"];
    // A workspace that names its default members leaves the others out for a reason.
    let is_wide = workspace["members"].is_array() && workspace["default-members"].is_null();
    let all = if is_wide { "--workspace" } else { "" };
    let if_installed = |program, line: &str| words(if project.runs(program) { line } else { "" });
    Some(Validation {
        sync_cmd: words("cargo fetch"),
        format_cmd: if_installed("rustfmt", "cargo fmt --all"),
        lint_cmd: if_installed("cargo-clippy", &format!("cargo clippy {all} --all-targets")),
        // Otherwise one red test hides those of every later binary.
        test_cmd: words(&format!("cargo test {all} --no-fail-fast")),
        ..Validation::default()
    })
}

fn go(project: &Project) -> Option<Validation> {
    // Unlike `go mod download`, this also completes `go.sum`. Unlike `go mod tidy`, it drops nothing.
    let sync = "go list -mod=mod -e -deps -test -f {{.Module}} ./...";
    let sync = match (project.has("vendor/modules.txt"), project.has("go.work")) {
        (true, _) => "",
        (_, true) => "go mod download",
        _ => sync,
    };
    project.has("go.mod").then(|| Validation {
        sync_cmd: words(sync),
        format_cmd: words("go fmt ./..."),
        lint_cmd: words("go vet ./..."),
        test_cmd: words("go test ./..."),
        ..Validation::default()
    })
}

fn makes_test(project: &Project) -> bool {
    let makefile =
        ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| project.has(name));
    let text = makefile.map(|name| project.text(name)).unwrap_or_default();
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#']));
    rules.filter_map(|line| line.split_once(':')).any(|(targets, rest)| {
        let assigns = targets.contains('=') || rest.trim_start_matches(':').starts_with('=');
        !assigns && targets.split_whitespace().any(|target| target == "test")
    })
}

/// A command whose arguments have no spaces in them.
fn words(line: &str) -> CommandLine {
    CommandLine::new(line.split_whitespace())
}
