//! Running git with nothing left to chance: no hooks, no prompts, no optional locks.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Output;
use std::time::Duration;

use maverick_core::{Environment, Error, ErrorKind, Oid, Result};
use maverick_sandbox::Command;

pub(crate) const TIME_LIMIT: Duration = Duration::from_mins(15);

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    // The database must never name a commit that a power cut took away.
    "core.fsync=committed,reference",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

/// One call of git.
pub(crate) struct Git {
    command: Command,
    verb: &'static str,
    time_limit: Duration,
}

/// The user's environment, less whatever would point git at another repository.
pub(crate) fn environment(user: &Environment) -> Environment {
    const KEPT: &[&str] =
        &["GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_SSH", "GIT_SSL", "GIT_EXEC_PATH"];
    let mut env = user.clone();
    env.retain(|name, _| !name.starts_with("GIT_") || KEPT.iter().any(|k| name.starts_with(k)));
    env.set("GIT_OPTIONAL_LOCKS", "0");
    env.set("GIT_TERMINAL_PROMPT", "0");
    env.set("GIT_LITERAL_PATHSPECS", "1");
    env
}

impl Git {
    /// `options` go before the verb.
    pub(crate) fn new(
        env: &Environment,
        cwd: &Path,
        options: &[&OsStr],
        verb: &'static str,
    ) -> Self {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let command = Command::new("git", env).cwd(cwd).args(settings).args(options).arg(verb);
        Self { command, verb, time_limit: TIME_LIMIT }
    }

    pub(crate) fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self { command: self.command.args(args), ..self }
    }

    pub(crate) fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { command: self.command.env(name, value), ..self }
    }

    pub(crate) fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { command: self.command.stdin(input), ..self }
    }

    pub(crate) fn within(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// For a question whose answer may be no, which git says with status 1.
    pub(crate) async fn ask(self) -> Result<Output> {
        let verb = self.verb;
        let output =
            self.command.output(self.time_limit).await.map_err(|error| match error.kind {
                ErrorKind::NotFound => Error::failed("Cannot run git")
                    .cause(error.message)
                    .hint("Install git 2.38 or later, and put it on PATH"),
                _ => error,
            })?;
        match output.status.code() {
            Some(0 | 1) => Ok(output),
            _ => Err(failure(verb, &output)),
        }
    }

    pub(crate) async fn bytes(self) -> Result<Vec<u8>> {
        self.output().await.map(|output| output.stdout)
    }

    /// Both streams of a call that succeeded.
    pub(crate) async fn output(self) -> Result<Output> {
        let verb = self.verb;
        let output = self.ask().await?;
        if output.status.success() { Ok(output) } else { Err(failure(verb, &output)) }
    }

    pub(crate) async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    /// Standard output, without its last line break.
    pub(crate) async fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes().await?).trim_end_matches('\n').to_owned())
    }

    pub(crate) async fn oid(self) -> Result<Oid> {
        self.text().await.map(Oid::new)
    }

    /// Output that is separated by NUL.
    pub(crate) async fn list(self) -> Result<Vec<String>> {
        Ok(strings(&self.bytes().await?))
    }
}

pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(crate) fn strings(output: &[u8]) -> Vec<String> {
    fields(output).map(|field| String::from_utf8_lossy(field).into_owned()).collect()
}

fn failure(verb: &str, output: &Output) -> Error {
    let words = String::from_utf8_lossy(&output.stderr);
    let words =
        if words.trim().is_empty() { output.status.to_string() } else { words.trim().into() };
    Error::failed(format!("`git {verb}` failed")).cause(words)
}
