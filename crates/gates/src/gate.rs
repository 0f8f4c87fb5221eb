//! A command that checks a tree, and what it may leave behind.

use std::time::Duration;

use maverick_core::config::{CommandLine, Config};
use maverick_core::verdict::{VERIFY, Verdict};
use maverick_core::{Error, Result, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub name: String,
    pub command: CommandLine,
    pub effect: Effect,
    /// Relative to the workspace.
    pub folder: String,
    pub timeout: Duration,
    /// Whether `command` is our wrapper around one of the repository's git hooks.
    pub is_git_hook: bool,
    /// The other settings that a verdict depends on.
    circumstances: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Whatever it writes is dropped.
    Checks,
    /// What it rewrites in a bead's own files is kept.
    Rewrites,
    /// It fetches dependencies, so it has the network, and its work stays in one workspace.
    Installs,
}

impl Gate {
    pub fn new(config: &Config, name: &str, command: CommandLine) -> Self {
        let effect = match name {
            "setup" | "sync" | "teardown" => Effect::Installs,
            "format" | "lint" | "pre-commit" => Effect::Rewrites,
            _ => Effect::Checks,
        };
        let (sandbox, workspace) = (&config.sandbox, &config.workspace);
        let circumstances = serde_json::json!([
            sandbox,
            workspace.setup,
            workspace.env_files,
            config.validation.sync_cmd
        ]);
        Self {
            name: name.to_owned(),
            command,
            effect,
            folder: config.validation.project_root.clone().unwrap_or_default(),
            timeout: config.validation.timeout(),
            is_git_hook: false,
            circumstances: circumstances.to_string(),
        }
    }

    /// Git runs a hook from the top of the repository. A verdict does not outlive its `script`.
    pub fn git_hook(config: &Config, name: &str, command: CommandLine, script: &[u8]) -> Self {
        let gate = Self::new(config, name, command);
        let circumstances = format!("{} {}", gate.circumstances, text::digest(script));
        Self { folder: String::new(), is_git_hook: true, circumstances, ..gate }
    }

    /// Whether it prepares a new workspace, and need not follow the dependencies.
    pub fn runs_once(&self) -> bool {
        self.name == "setup"
    }

    /// The project's format, lint, typecheck and test commands, as far as it has them.
    pub fn project(config: &Config) -> Vec<Self> {
        let commands = config.validation.commands().filter(|(name, _)| *name != "sync");
        commands.map(|(name, command)| Self::new(config, name, command.clone())).collect()
    }

    /// What makes a workspace ready for the gates.
    pub fn installs(config: &Config) -> Vec<Self> {
        let all = [("setup", &config.workspace.setup), ("sync", &config.validation.sync_cmd)];
        let set = all.into_iter().filter(|(_, command)| !command.is_empty());
        set.map(|(name, command)| Self::new(config, name, command.clone())).collect()
    }

    /// A bead's own commands, less those that one of `others` already runs.
    pub fn verification(config: &Config, lines: &[String], others: &[Self]) -> Vec<Self> {
        let gates = lines.iter().zip(1..).map(|(line, number)| {
            Self::new(config, &format!("{VERIFY}{number}"), CommandLine::shell(line.trim()))
        });
        let is_new = |gate: &Self| others.iter().all(|other| other.key() != gate.key());
        gates.filter(|gate| !gate.command.is_empty() && is_new(gate)).collect()
    }

    /// With a tree, this names a verdict.
    pub fn key(&self) -> String {
        let parts = (self.command.to_string(), &self.folder, &self.circumstances);
        text::digest(serde_json::json!(parts).to_string())
    }

    /// The test command, for one test. The name comes from an agent, and must not be an option.
    pub fn narrowed(&self, test: &str) -> Result<Self> {
        let plain = |c: char| c.is_alphanumeric() || "_:./[]- ".contains(c);
        if !test.starts_with(|c: char| c.is_alphanumeric() || c == '_') || !test.chars().all(plain)
        {
            return Err(Error::usage(format!("`{test}` is not a test's name or file"))
                .hint("Use letters, digits and `_:./[]-`, and start with a letter"));
        }
        let line = self.command.to_string();
        let flag = match () {
            () if line.starts_with("go test") => Some("-run"),
            () if line.contains("unittest") => Some("-k"),
            () if line.contains("pytest") && !test.contains(".py") => Some("-k"),
            () if line.starts_with("make ") => {
                return Err(Error::usage("This project's test command cannot run one test")
                    .hint("Leave `test` out to run them all"));
            }
            () => None,
        };
        let words = flag.into_iter().chain([test]);
        let command = words.fold(self.command.clone(), |command, word| command.with_argument(word));
        Ok(Self { command, ..self.clone() })
    }

    pub fn pass(&self) -> Verdict {
        Verdict { passed: true, ..self.failure(String::new()) }
    }

    pub fn failure(&self, output: String) -> Verdict {
        Verdict {
            gate: self.name.clone(),
            command: match self.is_git_hook {
                true => format!("git hook run {}", self.name),
                false => self.command.to_string(),
            },
            passed: false,
            output,
        }
    }
}

#[cfg(test)]
mod tests {
    use maverick_core::config::{Layer, merge};

    use super::*;

    fn config(text: &str) -> Config {
        merge([&Layer::parse("f", text).unwrap()]).unwrap()
    }

    #[test]
    fn a_verification_command_that_is_a_project_gate_runs_once() {
        let config = config("validation: {test_cmd: [cargo, test]}");
        let lines = ["cargo test ", "cargo test orders"].map(String::from);
        let gates = Gate::verification(&config, &lines, &Gate::project(&config));
        assert_eq!(gates.iter().map(|gate| &gate.name).collect::<Vec<_>>(), ["verify-2"]);
    }

    #[test]
    fn a_verdict_does_not_outlive_its_configuration() {
        let key = |rest: &str| Gate::project(&config(&format!("validation: {{{rest}}}")))[0].key();
        assert_ne!(key("test_cmd: [a]"), key("test_cmd: [b]"));
        assert_ne!(key("test_cmd: [a]"), key("test_cmd: [a], sync_cmd: [s]"));
        assert_ne!(key("test_cmd: [a]"), key("test_cmd: [a], project_root: web"));
    }

    #[test]
    fn a_tests_name_is_never_an_option_or_a_command() {
        let gate = &Gate::project(&config("validation: {test_cmd: 'go test ./...'}"))[0];
        let narrowed = gate.narrowed("TestA").unwrap().command;
        assert_eq!(narrowed.words(), ["sh", "-c", "go test ./... \"$@\"", "sh", "-run", "TestA"]);
        for name in ["--config=x", "a; rm x", "$(x)", "", "A=b"] {
            assert!(gate.narrowed(name).is_err(), "{name}");
        }
    }
}
