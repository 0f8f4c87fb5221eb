//! Python projects: the tools that they use, and an environment that has those tools.

mod install;
mod suite;

use maverick_core::config::{CommandLine, Validation};
use serde_json::Value;

use self::install::Installer;
use self::suite::Suite;
use super::{Project, words};

/// A project that has a manifest.
pub(super) fn declared(project: &Project) -> Option<Validation> {
    let manifests = ["pyproject.toml", "setup.py", "setup.cfg"];
    let has_one = manifests.iter().chain(&install::REQUIREMENTS).any(|name| project.has(name));
    has_one.then(|| commands(project))
}

/// A project that only has tests.
pub(super) fn undeclared(project: &Project) -> Option<Validation> {
    Some(commands(project)).filter(|commands| !commands.test_cmd.is_empty())
}

fn commands(project: &Project) -> Validation {
    let pyproject = project.toml("pyproject.toml");
    let installer = Installer::new(project, &pyproject);
    let settings = ["setup.cfg", "tox.ini", "pytest.ini", "mypy.ini", ".mypy.ini"];
    let settings = settings.map(|name| project.text(name)).join("\n");
    let uses = |tool: &str, marks: &[&str]| {
        installer.declares(tool)
            || pyproject["tool"][tool].is_object()
            || marks.iter().any(|mark| project.has(mark))
            || [format!("[{tool}]"), format!("[tool:{tool}]")].iter().any(|s| settings.contains(s))
    };
    let ruff = uses("ruff", &["ruff.toml", ".ruff.toml"]);
    let format = if uses("black", &[]) { Some("black .") } else { ruff.then_some("ruff format .") };
    let lint = ruff.then_some("ruff check .");
    let typecheck = if uses("mypy", &[]) {
        Some(format!("mypy {}", mypy_target(project, &pyproject, &settings)))
    } else {
        uses("pyright", &["pyrightconfig.json"]).then(|| "pyright".to_owned())
    };
    let finds_its_own = [&settings, &pyproject["tool"]["pytest"].to_string()]
        .iter()
        .any(|text| text.contains("python_files") || text.contains("--doctest-modules"));
    let test = match Suite::find(project) {
        _ if finds_its_own => Some("pytest".to_owned()),
        // Both runners fail when they find no test.
        None => None,
        Some(_) if uses("pytest", &["pytest.ini", "conftest.py"]) => Some("pytest".to_owned()),
        Some(_) if project.has("manage.py") => Some("python manage.py test".to_owned()),
        Some(Suite::Unittest { arguments }) => Some(format!("python -m unittest {arguments}")),
        Some(Suite::Pytest) => Some("pytest".to_owned()),
    };

    let lines = [format, lint, typecheck.as_deref(), test.as_deref()];
    let mut tools: Vec<_> =
        lines.iter().flatten().filter_map(|line| line.split(' ').next()).collect();
    tools.retain(|tool| *tool != "python");
    tools.dedup();
    let environment = installer.environment(&tools);
    let [format_cmd, lint_cmd, typecheck_cmd, test_cmd] =
        lines.map(|line| line.map(|line| words(&environment.run(line))).unwrap_or_default());
    let mut sync = environment.sync.clone();
    if tools.contains(&"pyright") && !sync.is_empty() {
        // Its first run may download Node.
        sync.push(environment.run("pyright --version"));
    }
    let sync_cmd = match sync.as_slice() {
        [line] if !line.contains(['\'', '|']) => words(line),
        lines => CommandLine::shell(&lines.join(" && ")),
    };
    Validation { sync_cmd, format_cmd, lint_cmd, typecheck_cmd, test_cmd, ..Validation::default() }
}

/// Nothing when the settings say what to check. Otherwise the package, since tests are often untyped.
fn mypy_target(project: &Project, pyproject: &Value, settings: &str) -> String {
    let own = settings.split("[mypy]").nth(1).and_then(|rest| rest.split("\n[").next());
    let sets = |key: &&str| {
        let mut keys = own.unwrap_or_default().lines().filter_map(|line| line.split('=').next());
        !pyproject["tool"]["mypy"][key].is_null() || keys.any(|found| found.trim() == *key)
    };
    if ["files", "packages", "modules"].iter().any(sets) {
        return String::new();
    }
    let name =
        pyproject["project"]["name"].as_str().or(pyproject["tool"]["poetry"]["name"].as_str());
    let package = name.filter(|name| install::is_plain(name)).map(|name| name.replace('-', "_"));
    let mut folders = ["src".to_owned()].into_iter().chain(package);
    folders.find(|folder| project.root.join(folder).is_dir()).unwrap_or_else(|| ".".to_owned())
}
