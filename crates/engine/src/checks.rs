//! Running gates on a tree. A pass is stored by tree and gate, and is earned again only
//! for landing, in a new workspace.

use std::collections::BTreeSet;
use std::sync::Arc;

use maverick_core::ledger::Event;
use maverick_core::verdict::Verdict;
use maverick_core::{Error, ErrorKind, Oid, Result, text};
use maverick_gates::detect::{is_lockfile, is_manifest};
use maverick_gates::{Effect, Gate, test_results};
use maverick_sandbox::{Command, Ending, Limits};
use maverick_vcs::{Commit, Workspace};

use crate::confine::Occupant;
use crate::git_hooks;
use crate::job::Job;
use crate::settings::Settings;

/// Bytes of each stream that are kept of a failure. Enough to name every test of a large suite.
const KEPT_OUTPUT: usize = 1 << 20;
/// Bytes of a failure that an agent or a person is shown.
const SHOWN_OUTPUT: usize = 8_000;
/// Gates that rewrite the tree more often than this are undoing each other's work.
const MAX_REWRITES: usize = 8;
/// A workspace's note of the dependencies that it has.
const INSTALLED: &str = "installed";
/// Its note of the `workspace.setup` that has run. Empty until that succeeds.
pub(crate) const SET_UP: &str = "set-up";

pub(crate) struct Checks {
    job: Job,
    settings: Arc<Settings>,
    gates: Vec<Gate>,
    /// Whether only verdicts from new workspaces count.
    afresh: bool,
}

/// The verdicts on one tree, each with its gate's key.
pub(crate) struct Checked {
    pub(crate) tree: Oid,
    verdicts: Vec<(String, Verdict)>,
}

/// What verdicts mean for a task.
pub(crate) enum Judgement {
    /// Nothing stands in the way. `verified` if a command checked the tree and none failed.
    Clear {
        verified: bool,
    },
    Red(Vec<Verdict>),
}

impl Checks {
    pub(crate) fn new(job: &Job, settings: Arc<Settings>, gates: Vec<Gate>) -> Self {
        Self { job: job.clone(), settings, gates, afresh: false }
    }

    /// The commands that every commit of a task's branch passes.
    pub(crate) fn project(job: &Job) -> Result<Self> {
        Ok(Self::new(job, job.settings()?, job.gates_of(maverick_core::flow::BUILD)?))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.gates.is_empty()
    }

    /// Gates a commit as it is, in `workspace` or one from the pool.
    pub(crate) async fn commit(
        &self,
        commit: &Commit,
        workspace: Option<&mut Workspace>,
    ) -> Result<Checked> {
        if let Some(checked) = self.earlier_passes(&commit.tree)? {
            return Ok(checked);
        }
        match workspace {
            Some(workspace) => {
                workspace.reset(&commit.id).await?;
                self.tree(workspace, &commit.tree, &[]).await
            }
            None => self.tree(&mut self.job.workspace(&commit.id).await?, &commit.tree, &[]).await,
        }
    }

    /// Gates a commit in a workspace of its own, so that no pass rests on a kept cache.
    pub(crate) async fn commit_afresh(mut self, commit: &Commit) -> Result<Checked> {
        self.afresh = true;
        if let Some(checked) = self.earlier_passes(&commit.tree)? {
            return Ok(checked);
        }
        let mut workspace = self.job.new_workspace(&commit.id).await?;
        let checked = self.tree(&mut workspace, &commit.tree, &[]).await;
        self.job.discard(workspace).await;
        checked
    }

    /// Gates the tree that `workspace` holds. Formatters may rewrite `own_files`, and installs the
    /// lockfiles of their manifests; the verdicts are then for the tree that results.
    pub(crate) async fn tree(
        &self,
        workspace: &mut Workspace,
        tree: &Oid,
        own_files: &[String],
    ) -> Result<Checked> {
        if !self.gates.is_empty() {
            workspace.sweep().await?;
            self.job.renew_env_files(workspace).await?;
        }
        let mut checked = Checked { tree: tree.clone(), verdicts: Vec::new() };
        let relocks = own_files.iter().any(|path| is_manifest(path) || is_lockfile(path));
        let mut pending = self.gates.iter();
        let (mut rewrites, mut installed) = (0, relocks);
        let is_own = |path: &str| own_files.iter().any(|own| own == path);
        let follows_manifest = |path: &str| is_lockfile(path) || is_manifest(path) && is_own(path);
        if relocks && !self.install(workspace, &mut checked, follows_manifest).await? {
            return Ok(checked);
        }
        while let Some(gate) = pending.next() {
            if let Some(pass) = self.earlier_pass(gate, &checked.tree)? {
                checked.verdicts.push((gate.key(), pass));
                continue;
            }
            if !std::mem::replace(&mut installed, true)
                && !self.ensure_installed(workspace, &mut checked).await?
            {
                return Ok(checked);
            }
            let (mut verdict, seconds) = self.execute(workspace, gate).await?;
            let keep = |path: &str| {
                relocks && is_lockfile(path) || gate.effect == Effect::Rewrites && is_own(path)
            };
            if let Some(tree) = workspace.settle(keep).await?.filter(|tree| *tree != checked.tree) {
                // No verdict so far is for the new tree.
                checked = Checked { tree, verdicts: Vec::new() };
                rewrites += 1;
                if rewrites < MAX_REWRITES {
                    pending = self.gates.iter();
                    continue;
                }
                verdict =
                    gate.failure("The commands keep rewriting the files, and never settle.".into());
            }
            self.store(gate, &checked.tree, &verdict, seconds)?;
            checked.verdicts.push((gate.key(), verdict));
        }
        Ok(checked)
    }

    /// Installs the tree's dependencies, unless this workspace already has just those.
    pub(crate) async fn ensure_installed(
        &self,
        workspace: &mut Workspace,
        checked: &mut Checked,
    ) -> Result<bool> {
        let installed = fs_err::read_to_string(workspace.note(INSTALLED)).unwrap_or_default();
        Ok(installed == self.dependencies(&checked.tree).await?
            || self.install(workspace, checked, |_| false).await?)
    }

    /// Keeps what the install writes to the paths that `keep` accepts. On a failure, adds its
    /// verdict and says no.
    async fn install(
        &self,
        workspace: &mut Workspace,
        checked: &mut Checked,
        keep: impl Fn(&str) -> bool,
    ) -> Result<bool> {
        fs_err::write(workspace.note(INSTALLED), "")?;
        for gate in &Gate::installs(&self.settings.config) {
            let (note, line) = (workspace.note(SET_UP), gate.command.to_string());
            if gate.runs_once() && fs_err::read_to_string(&note).is_ok_and(|done| done == line) {
                continue;
            }
            let before = workspace.ignored().await?;
            let (verdict, seconds) = self.execute(workspace, gate).await?;
            workspace.keep_installed(&before).await?;
            if gate.runs_once() {
                fs_err::write(note, if verdict.passed { &line } else { "" })?;
            }
            if let Some(tree) = workspace.settle(|path| verdict.passed && keep(path)).await? {
                checked.tree = tree;
            }
            self.store(gate, &checked.tree, &verdict, seconds)?;
            if !verdict.passed {
                checked.verdicts.push((gate.key(), verdict));
                return Ok(false);
            }
        }
        fs_err::write(workspace.note(INSTALLED), self.dependencies(&checked.tree).await?)?;
        Ok(true)
    }

    /// Runs one command in the sandbox. Gives its verdict and its seconds, and records nothing.
    pub(crate) async fn execute(
        &self,
        workspace: &Workspace,
        gate: &Gate,
    ) -> Result<(Verdict, f64)> {
        let (verdict, seconds, _) = self.execute_for_output(workspace, gate).await?;
        Ok((verdict, seconds))
    }

    /// The same, and after a pass its standard output.
    pub(crate) async fn execute_for_output(
        &self,
        workspace: &Workspace,
        gate: &Gate,
    ) -> Result<(Verdict, f64, String)> {
        let job = &self.job;
        let _slot = job.unless_stopped(job.gate_slots.acquire()).await??;
        let occupant =
            if gate.effect == Effect::Installs { Occupant::Builder } else { Occupant::Gate };
        let mut confined = job.confine(&self.settings, workspace.path(), occupant).await?;
        if occupant == Occupant::Gate {
            // Test runners then neither wait for keys nor write new snapshots.
            confined.env.set("CI", "true");
        }
        let mut _detour = None;
        if gate.is_git_hook {
            confined.env.set("WORKSPACE_GIT_DIR", workspace.git_dir().to_string_lossy());
            _detour = Some(workspace.detour(&confined.scratch().join("git"))?);
        }
        let limits = Limits { time: gate.timeout, output: KEPT_OUTPUT };
        let run = async {
            let command = Command::from_words(gate.command.words(), &confined.env)?;
            let command = command.cwd(workspace.path().join(&gate.folder));
            confined.sandbox.run(command, &confined.policy, limits, &job.cancel).await
        };
        let finished = match run.await {
            // A tool that the machine lacks is no bead's fault. A script of the repository's may be.
            Err(error)
                if error.kind == ErrorKind::NotFound && !gate.command.words()[0].contains('/') =>
            {
                return Err(error.context(format!("Gate `{}` cannot start", gate.name)).hint(
                    "Install the program, or run the command from a shell that has it on PATH",
                ));
            }
            Err(error) if error.kind == ErrorKind::NotFound => {
                return Ok((gate.failure(error.to_string()), 0.0, String::new()));
            }
            other => other?,
        };
        let seconds = finished.elapsed.as_secs_f64();
        let ending = match finished.ending {
            Ending::Exited(0) => return Ok((gate.pass(), seconds, finished.stdout)),
            Ending::Cancelled => return Err(Error::interrupted()),
            Ending::Exited(code) => format!("Exit status {code}."),
            Ending::Signalled(signal) => format!("Ended by signal {signal}."),
            Ending::TimedOut if gate.is_git_hook => return Err(git_hooks::timed_out(gate)),
            Ending::TimedOut => {
                format!(
                    "Timed out after {} s (`validation.timeout_seconds`).",
                    gate.timeout.as_secs()
                )
            }
        };
        let output = [finished.stdout.trim_end(), finished.stderr.trim_end(), &ending];
        let mut output =
            output.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        for hint in confined.hints(&output) {
            output = format!("{output}\n{hint}");
        }
        Ok((gate.failure(job.secrets(&self.settings).mask(&output)), seconds, String::new()))
    }

    /// Absent unless every gate has passed.
    fn earlier_passes(&self, tree: &Oid) -> Result<Option<Checked>> {
        let mut verdicts = Vec::new();
        for gate in &self.gates {
            let Some(pass) = self.earlier_pass(gate, tree)? else { return Ok(None) };
            verdicts.push((gate.key(), pass));
        }
        Ok(Some(Checked { tree: tree.clone(), verdicts }))
    }

    fn stored_key(&self, gate: &Gate) -> String {
        if self.afresh { afresh(&gate.key()) } else { gate.key() }
    }

    fn earlier_pass(&self, gate: &Gate, tree: &Oid) -> Result<Option<Verdict>> {
        let earlier = self.job.project.store.read(|db| db.verdict(tree, &self.stored_key(gate)))?;
        Ok(earlier.filter(|verdict| verdict.passed).map(|_| gate.pass()))
    }

    fn store(&self, gate: &Gate, tree: &Oid, verdict: &Verdict, seconds: f64) -> Result<()> {
        let (name, passed) = (gate.name.clone(), verdict.passed);
        self.job.project.store.write(|db| {
            db.put_verdict(tree, &self.stored_key(gate), verdict)?;
            let event = Event::Verdict { gate: name, tree: tree.clone(), passed, seconds };
            db.append(&self.job.subject, &event).map(drop)
        })
    }

    /// A digest of what decides a tree's dependencies; empty where nothing installs any.
    async fn dependencies(&self, tree: &Oid) -> Result<String> {
        let installs = Gate::installs(&self.settings.config);
        if installs.is_empty() {
            return Ok(String::new());
        }
        let mut files = self.job.repo.blobs(tree).await?;
        files.retain(|(path, _)| is_manifest(path) || is_lockfile(path));
        Ok(text::digest(format!(
            "{files:?} {:?}",
            installs.iter().map(Gate::key).collect::<Vec<_>>()
        )))
    }
}

impl Checked {
    pub(crate) fn unchecked(tree: Oid) -> Self {
        Self { tree, verdicts: Vec::new() }
    }

    /// Cut to a length that can be shown.
    pub(crate) fn failures(&self) -> Vec<Verdict> {
        self.verdicts
            .iter()
            .filter(|(_, verdict)| !verdict.passed)
            .map(|(_, v)| shown(v, ""))
            .collect()
    }

    pub(crate) fn passes(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().map(|(_, verdict)| verdict).filter(|verdict| verdict.passed)
    }

    /// A gate in `accepted` may stay red, provided that it was red on the commit `before` too,
    /// and that no test has got worse since.
    pub(crate) async fn judge(
        &self,
        job: &Job,
        accepted: &BTreeSet<String>,
        before: &Oid,
    ) -> Result<Judgement> {
        let (mut failures, mut tolerated) = (Vec::new(), false);
        for (key, verdict) in self.verdicts.iter().filter(|(_, verdict)| !verdict.passed) {
            let mut earlier = None;
            if accepted.contains(&verdict.gate) {
                let tree = job.repo.commit(before).await?.tree;
                // A commit that was made by hand has no verdict from a flight.
                let found = job
                    .project
                    .store
                    .read(|db| Ok(db.verdict(&tree, key)?.or(db.verdict(&tree, &afresh(key))?)))?;
                earlier = found.filter(|verdict| !verdict.passed);
            }
            match earlier.map(|earlier| test_results::regressions(&earlier.output, &verdict.output))
            {
                Some(worse) if worse.is_empty() => tolerated = true,
                Some(worse) => {
                    let note = "This gate was already red. Only these are this change's to mend:";
                    failures.push(shown(verdict, &format!("{note}\n{}\n\n", worse.join("\n"))));
                }
                None => failures.push(shown(verdict, "")),
            }
        }
        Ok(if failures.is_empty() {
            Judgement::Clear { verified: !tolerated && !self.verdicts.is_empty() }
        } else {
            Judgement::Red(failures)
        })
    }
}

/// The key of a gate's verdicts from new workspaces.
fn afresh(key: &str) -> String {
    format!("{key} afresh")
}

fn shown(verdict: &Verdict, preface: &str) -> Verdict {
    let preface = text::excerpt(preface, SHOWN_OUTPUT / 4);
    let output = format!("{preface}{}", text::excerpt(&verdict.output, SHOWN_OUTPUT));
    Verdict {
        output,
        gate: verdict.gate.clone(),
        command: verdict.command.clone(),
        passed: verdict.passed,
    }
}
