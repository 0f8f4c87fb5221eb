//! Setting a repository up: what it is, how it is checked, and a short `maverick.yaml`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use maverick_core::Result;
use maverick_core::config::CommandLine;
use maverick_gates::detect::{Detected, detect};

use crate::settings::YAML;
use crate::transfer::BD_EXPORT;
use crate::{Caller, Project};

pub struct Initialized {
    /// False if `maverick.yaml` was already there, and was left as it is.
    pub created: bool,
    pub project_type: Option<String>,
    /// Where the commands run, unless that is the top of the repository.
    pub folder: Option<String>,
    /// Each gate's name and command.
    pub commands: Vec<(String, String)>,
    /// The path of bd's export, if the checkout has one.
    pub bd_export: Option<PathBuf>,
}

impl Project {
    /// `here` is the folder that the person is in, which may hold a project of its own.
    pub fn init(&self, here: &Path, caller: &Caller) -> Result<Initialized> {
        let (checkout, env, root) = (self.checkout()?, self.env_for(caller), self.root());
        let created = checkout.read(YAML)?.is_none();
        if created {
            let on_path = |program: &str| which::which_in(program, env.get("PATH"), &root).is_ok();
            checkout.write(YAML, &yaml(&detect_nearest(&root, here, &on_path))?)?;
        }
        let config = &self.read_settings()?.config;
        let commands = config
            .validation
            .commands()
            .map(|(gate, command)| (gate.to_owned(), command.to_string()));
        Ok(Initialized {
            created,
            project_type: config.project_type.clone(),
            folder: config.validation.project_root.clone(),
            commands: commands.collect(),
            bd_export: checkout.exists(BD_EXPORT).then(|| checkout.path(BD_EXPORT)),
        })
    }
}

/// The nearest project at or above `here`, or else whatever the top of the repository holds.
fn detect_nearest(root: &Path, here: &Path, on_path: &dyn Fn(&str) -> bool) -> Detected {
    let here = Some(here).filter(|here| here.is_absolute()).and_then(|h| h.canonicalize().ok());
    let below = here.iter().filter_map(|here| here.strip_prefix(root).ok());
    let folders = below.flat_map(Path::ancestors).filter_map(Path::to_str);
    for folder in folders.filter(|folder| !folder.is_empty()) {
        let mut detected = detect(&root.join(folder), on_path);
        // Python is also guessed from loose test files, which a folder of tests has too.
        let is_tests = Path::new(folder).iter().any(|part| part == "tests" || part == "test");
        if !is_tests && detected.validation.commands().next().is_some() {
            detected.validation.project_root = Some(folder.to_owned());
            return detected;
        }
    }
    detect(root, on_path)
}

fn yaml(detected: &Detected) -> Result<String> {
    let mut text = String::from("# Maverick's settings for this repository. Commit this file.\n");
    if let Some(project_type) = detected.project_type {
        writeln!(text, "project_type: {project_type}")?;
    }
    text.push_str(
        "\n# Every change must pass these, in a sandbox. Only `sync_cmd`, which installs\n\
         # dependencies, has the network. Format and lint commands may rewrite files.\nvalidation:\n",
    );
    if let Some(folder) = &detected.validation.project_root {
        writeln!(text, "  project_root: {}", serde_json::to_string(folder)?)?;
    }
    for (gate, command) in detected.validation.commands() {
        writeln!(text, "  {gate}_cmd: {}", flow_style(command)?)?;
    }
    if detected.validation.test_cmd.is_empty() {
        text.push_str("  # test_cmd: [make, test]\n");
    }
    text.push_str(
        "  # timeout_seconds: 600\n\n\
         # Agents that run at once.\n# parallel:\n#   max_agents: 3\n\n\
         # What every agent should know. AGENTS.md or CLAUDE.md is read too.\n\
         # project_conventions: |\n#   Prefer the standard library to new dependencies.\n",
    );
    Ok(text)
}

fn flow_style(command: &CommandLine) -> Result<String> {
    if let Some(line) = command.shell_line() {
        return Ok(serde_json::to_string(line)?);
    }
    let plain = |word: &str| {
        word.len() > 1 && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    let words = command
        .words()
        .iter()
        .map(|word| if plain(word) { Ok(word.clone()) } else { serde_json::to_string(word) });
    Ok(format!("[{}]", words.collect::<Result<Vec<_>, _>>()?.join(", ")))
}
