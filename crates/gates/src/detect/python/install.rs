//! How a Python project's dependencies and tools get into a worktree.

use regex::Regex;
use serde_json::Value;

use crate::detect::Project;

pub(super) const REQUIREMENTS: [&str; 10] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "requirements_dev.txt",
    "requirements_test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/base.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
];

const PIP: &str = ".venv/bin/python -m pip install -q";

pub(super) struct Installer<'a> {
    project: &'a Project<'a>,
    pyproject: &'a Value,
    lists: Vec<List>,
}

/// Dependencies that are installed together.
struct List {
    kind: Kind,
    name: String,
    packages: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Main,
    Extra,
    Group,
    /// A group that only Poetry knows.
    PoetryGroup,
    /// Development dependencies in uv's or Poetry's own table, which that tool always installs.
    ToolOnly,
    File,
}

pub(super) struct Environment {
    /// Lines for the shell.
    pub sync: Vec<String>,
    runner: Runner,
}

enum Runner {
    /// A command that runs its arguments in the environment.
    Manager(&'static str),
    Venv,
    System {
        python: &'static str,
        path: &'static str,
    },
}

impl<'a> Installer<'a> {
    pub(super) fn new(project: &'a Project, pyproject: &'a Value) -> Self {
        let (poetry, uv) = (&pyproject["tool"]["poetry"], &pyproject["tool"]["uv"]);
        let list = |kind, name: &str, packages| List { kind, name: name.to_owned(), packages };
        let mut lists = vec![
            list(Kind::Main, "", packages(&pyproject["project"]["dependencies"])),
            list(Kind::Main, "", packages(&poetry["dependencies"])),
            list(Kind::ToolOnly, "", packages(&poetry["dev-dependencies"])),
            list(Kind::ToolOnly, "", packages(&uv["dev-dependencies"])),
        ];
        for (kind, table) in [
            (Kind::Extra, &pyproject["project"]["optional-dependencies"]),
            (Kind::Group, &pyproject["dependency-groups"]),
            (Kind::PoetryGroup, &poetry["group"]),
        ] {
            let named = table.as_object().into_iter().flatten().filter(|(name, _)| is_plain(name));
            lists.extend(named.map(|(name, entry)| {
                list(kind, name, packages(entry.get("dependencies").unwrap_or(entry)))
            }));
        }
        // `setup.py` is code, so only its extras' names are looked for. pip ignores a wrong one.
        let setup = project.text("setup.py") + &project.text("setup.cfg");
        let extras = setup.split_once("extras_require").map_or("", |(_, rest)| rest);
        let key = Regex::new(r#"\b(tests?|testing|dev)["']?\s*[:=]"#).expect("it is a constant");
        lists.extend(key.captures_iter(extras).map(|key| list(Kind::Extra, &key[1], Vec::new())));
        let files = REQUIREMENTS.into_iter().filter(|file| project.has(file));
        lists.extend(files.map(|file| {
            list(Kind::File, file, project.text(file).lines().filter_map(package).collect())
        }));
        Self { project, pyproject, lists }
    }

    pub(super) fn declares(&self, tool: &str) -> bool {
        self.lists.iter().any(|list| list.has(tool))
    }

    /// An environment with the project's dependencies and `tools`.
    pub(super) fn environment(&self, tools: &[&str]) -> Environment {
        let project = self.project;
        let managed_by = |tool: &str| {
            let has_lock = project.has(&format!("{tool}.lock"));
            (has_lock || self.pyproject["tool"][tool].is_object()) && project.runs(tool)
        };
        if managed_by("uv") && self.pyproject["project"].is_object() && !project.has("poetry.lock")
        {
            return self.uv(tools);
        }
        if managed_by("poetry") {
            return self.poetry(tools);
        }
        let python =
            if project.runs("python3") || !project.runs("python") { "python3" } else { "python" };
        let has_dependencies =
            self.lists.iter().any(|l| l.kind == Kind::File || !l.packages.is_empty());
        if has_dependencies || self.is_package() || !tools.iter().all(|tool| project.runs(tool)) {
            return self.pip(python, tools);
        }
        let path = if project.root.join("src").is_dir() { ".:src" } else { "." };
        Environment { sync: Vec::new(), runner: Runner::System { python, path } }
    }

    fn uv(&self, tools: &[&str]) -> Environment {
        let (lists, missing) = self.choose(&[Kind::ToolOnly, Kind::Extra, Kind::Group], tools);
        let options = lists.iter().filter_map(|list| match list.kind {
            Kind::Extra => Some(format!(" --extra {}", list.name)),
            Kind::Group if list.name != "dev" => Some(format!(" --group {}", list.name)),
            _ => None,
        });
        let mut sync = vec![format!("uv sync{}", options.collect::<String>())];
        sync.extend(missing.map(|tools| format!("uv pip install --python .venv {tools}")));
        Environment { sync, runner: Runner::Manager("uv run --no-sync") }
    }

    fn poetry(&self, tools: &[&str]) -> Environment {
        let kinds = [Kind::ToolOnly, Kind::Extra, Kind::Group, Kind::PoetryGroup];
        let (lists, missing) = self.choose(&kinds, tools);
        let is_optional =
            |name: &str| self.pyproject["tool"]["poetry"]["group"][name]["optional"] == true;
        let options = lists.iter().filter_map(|list| match list.kind {
            Kind::Extra => Some(format!(" --extras {}", list.name)),
            _ => is_optional(&list.name).then(|| format!(" --with {}", list.name)),
        });
        let install = format!("poetry install{}", options.collect::<String>());
        // It refuses a stale lockfile, and Poetry 1 upgrades everything whenever it locks.
        let mut sync = vec![format!("{install} || {{ poetry lock && {install}; }}")];
        sync.extend(missing.map(|tools| format!("poetry run python -m pip install -q {tools}")));
        Environment { sync, runner: Runner::Manager("poetry run") }
    }

    fn pip(&self, python: &str, tools: &[&str]) -> Environment {
        let (lists, missing) = self.choose(&[Kind::Extra, Kind::Group, Kind::File], tools);
        let named =
            |kind| lists.iter().filter(move |list| list.kind == kind).map(|list| &*list.name);
        // Before Python 3.13, git sees the folder.
        let mut sync =
            vec![format!("{python} -m venv .venv"), "echo '*' > .venv/.gitignore".into()];
        let mut wanted: Vec<_> = named(Kind::File).map(|file| format!("-r {file}")).collect();
        if self.is_package() {
            let extras = named(Kind::Extra).collect::<Vec<_>>().join(",");
            wanted.push(if extras.is_empty() {
                "-e .".into()
            } else {
                format!("-e '.[{extras}]'")
            });
        } else if self.pyproject["project"].is_object() {
            // pip reads dependencies only from what it can build.
            let extras = named(Kind::Extra)
                .map(|name| format!(r#"*p["optional-dependencies"]["{name}"], "#));
            sync.push(format!(
                r#".venv/bin/python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p.get("dependencies", []), {}sep="\n")' > .venv/needs.txt"#,
                extras.collect::<String>()
            ));
            wanted.push("-r .venv/needs.txt".into());
        }
        if named(Kind::Group).next().is_some() {
            sync.push(format!("{PIP} 'pip>=25.1'"));
            wanted.extend(named(Kind::Group).map(|name| format!("--group {name}")));
        }
        sync.extend((!wanted.is_empty()).then(|| format!("{PIP} {}", wanted.join(" "))));
        // Apart from the rest, which may demand hashes.
        sync.extend(missing.map(|tools| format!("{PIP} {tools}")));
        Environment { sync, runner: Runner::Venv }
    }

    /// The lists of some `kinds` that development needs, and the tools that none of them brings.
    fn choose(&self, kinds: &[Kind], tools: &[&str]) -> (Vec<&List>, Option<String>) {
        let known = self.lists.iter().filter(|l| l.kind == Kind::Main || kinds.contains(&l.kind));
        let (mut chosen, others): (Vec<_>, Vec<_>) = known.partition(|list| {
            list.kind == Kind::File
                || ["", "dev", "test", "tests", "testing"].contains(&&*list.name)
        });
        let mut missing = Vec::new();
        for tool in tools {
            if !chosen.iter().any(|list| list.has(tool)) {
                match others.iter().find(|list| list.has(tool)) {
                    Some(list) => chosen.push(list),
                    None => missing.push(*tool),
                }
            }
        }
        (chosen, (!missing.is_empty()).then(|| missing.join(" ")))
    }

    fn is_package(&self) -> bool {
        let (project, pyproject) = (self.project, self.pyproject);
        let builds = pyproject["build-system"].is_object()
            && pyproject["tool"]["poetry"]["package-mode"] != false;
        builds || project.has("setup.py") || pyproject["project"].is_object() && project.has("src")
    }
}

impl List {
    fn has(&self, tool: &str) -> bool {
        let brings =
            |name: &String| name == tool || tool == "pytest" && name.starts_with("pytest-");
        self.packages.iter().any(brings)
    }
}

impl Environment {
    /// A line that starts with `python` or with a tool, as it runs in this environment.
    pub(super) fn run(&self, line: &str) -> String {
        // As a module, pytest finds code that is not installed.
        let module = if line == "pytest" { "python -m pytest" } else { line };
        match self.runner {
            Runner::Manager(manager) => format!("{manager} {module}"),
            Runner::Venv if line == "pyright" => {
                ".venv/bin/pyright --pythonpath .venv/bin/python".into()
            }
            Runner::Venv => format!(".venv/bin/{module}"),
            Runner::System { python, path } => match line.strip_prefix("python ") {
                Some(rest) if path == "." => format!("{python} {rest}"),
                Some(rest) => format!("env PYTHONPATH={path} {python} {rest}"),
                None if line == "pytest" => format!("env PYTHONPATH={path} pytest"),
                None => line.to_owned(),
            },
        }
    }
}

/// Whether a name from the project can stand in a command without quotes.
pub(super) fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphanumeric())
        && name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
}

/// The names in a list of requirements, or in one of Poetry's tables.
fn packages(list: &Value) -> Vec<String> {
    let entries = list.as_array().into_iter().flatten().filter_map(Value::as_str);
    let keys = list.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    entries.chain(keys).filter_map(package).collect()
}

fn package(requirement: &str) -> Option<String> {
    let name =
        requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next()?;
    is_plain(name).then(|| name.to_lowercase().replace('_', "-"))
}
