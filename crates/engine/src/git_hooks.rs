//! The repository's own git hooks. They run what agents wrote, so they are confined like gates.

use maverick_core::config::CommandLine;
use maverick_core::verdict::Verdict;
use maverick_core::{Error, Oid, Result, TaskName};
use maverick_gates::Gate;
use maverick_vcs::Workspace;

use crate::checks::{Checked, Checks};
use crate::job::Job;

const SCRIPT: &str = include_str!("git_hook.sh");

impl Job {
    /// The `pre-commit` hook, as a gate that sees the changes since `parent` staged.
    pub(crate) fn pre_commit(&self, task: &TaskName, parent: &Oid) -> Result<Option<Gate>> {
        self.git_hook("pre-commit", &[&task.branch(), parent.as_str()])
    }

    /// The message as the `commit-msg` hook leaves it, or its refusal. `workspace` holds `tree`.
    pub(crate) async fn commit_msg(
        &self,
        workspace: &mut Workspace,
        task: &TaskName,
        (parent, tree): (&Oid, &Oid),
        message: String,
    ) -> Result<Result<String, Verdict>> {
        let Some(gate) =
            self.git_hook("commit-msg", &[&task.branch(), parent.as_str(), &message])?
        else {
            return Ok(Ok(message));
        };
        let checks = Checks::project(self)?;
        checks.ensure_installed(workspace, &mut Checked::unchecked(tree.clone())).await?;
        let (verdict, _, rewritten) = checks.execute_for_output(workspace, &gate).await?;
        workspace.settle(|_| false).await?;
        Ok(if verdict.passed { Ok(with_our_trailers(&rewritten, &message)) } else { Err(verdict) })
    }

    fn git_hook(&self, name: &str, arguments: &[&str]) -> Result<Option<Gate>> {
        let config = &self.settings()?.config;
        let Some(hook) = self.repo.hook(name).filter(|_| config.workspace.git_hooks != Some(false))
        else {
            return Ok(None);
        };
        let path = hook.to_string_lossy();
        let words = ["sh", "-c", SCRIPT, name, &path].into_iter().chain(arguments.iter().copied());
        Ok(Some(Gate::git_hook(config, name, CommandLine::new(words), &fs_err::read(&hook)?)))
    }
}

/// No agent can mend this, so it costs no fix round.
pub(crate) fn timed_out(gate: &Gate) -> Error {
    let (name, seconds) = (&gate.name, gate.timeout.as_secs());
    Error::failed(format!("The git hook `{name}` did not finish within {seconds} s")).hint(
        "Nobody can answer it here: make it ask nothing when `CI` is set. You can also raise \
         `validation.timeout_seconds`, or set `workspace.git_hooks: false`",
    )
}

/// Puts back any that the hook dropped, since they tie the commit to its bead.
fn with_our_trailers(rewritten: &str, original: &str) -> String {
    if rewritten.trim().is_empty() {
        return original.to_owned();
    }
    let ours = original.lines().skip(1).filter(|line| line.starts_with("Maverick-"));
    let lost: Vec<_> = ours.filter(|line| rewritten.lines().all(|kept| kept != *line)).collect();
    match lost.is_empty() {
        true => rewritten.to_owned(),
        false => format!("{}\n\n{}\n", rewritten.trim_end(), lost.join("\n")),
    }
}
