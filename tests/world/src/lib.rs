//! An empty world in which tests and benchmarks run the real programs: its own home, daemon and
//! repository, and no settings from outside.
//!
//! The agent is the real replaying ACP agent. At each prompt it asks the test what to do:
//!
//! ```text
//! let world = World::new();
//! world.refuel("orders", &[unit("a"), unit("b").after("a")]);
//! world.agent(|cue| if cue.builds("b") { vec![json!({"exit": 1})] } else { cue.usual() });
//! world.run("fly").exits(3).says("ACTION REQUIRED");
//! ```
#![expect(clippy::unwrap_used, reason = "a test stops at the first surprise")]

mod agent;
mod process;
mod sync;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agent::Director;
pub use crate::agent::{Cue, Steps, Unit, approve, call, reject, submit, unit, write};
pub use crate::process::{Ran, Running, is_alive, signal};
pub use crate::sync::Latch;

/// Passes unless a file at the top of the repository holds the word `BROKEN`.
const TEST_SCRIPT: &str = "! grep -l BROKEN *.txt\n";

pub struct World {
    folder: TempDir,
    env: Mutex<BTreeMap<String, String>>,
    director: Director,
}

/// The folder that holds the programs under test.
pub fn programs() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

/// A program on the test's own PATH.
#[track_caller]
pub fn on_path(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).map(|folder| folder.join(name)).find(|p| p.is_file());
    found.unwrap_or_else(|| panic!("`{name}` is not on PATH"))
}

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    /// A repository with one commit, the gate `sh test.sh`, and the scripted agent trusted.
    pub fn new() -> Self {
        Self::with_settings("validation: {test_cmd: [sh, test.sh]}")
    }

    /// The same, with other settings beside the scripted provider's.
    pub fn with_settings(settings: &str) -> Self {
        let world = Self::bare();
        world.commit(&[("test.sh", TEST_SCRIPT), ("base.txt", "one\ntwo\nthree\n")]);
        world.configure(settings);
        world.run("agent trust scripted --yes").ok();
        world
    }

    /// A repository with no commit and no settings.
    pub fn bare() -> Self {
        let folder = tempfile::Builder::new().prefix("mv-").tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for name in ["user", "shop", "agent", "bin"] {
            std::fs::create_dir(top.join(name)).unwrap();
        }
        let identity =
            "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n";
        std::fs::write(top.join("user/.gitconfig"), identity).unwrap();
        let text = |name: &str| top.join(name).display().to_string();
        // Only the system's folders and what a test adds: no agent of this machine's is ever found.
        let env = [
            ("PATH", format!("{}:/usr/bin:/bin", text("bin"))),
            ("HOME", text("user")),
            ("MAVERICK_HOME", text("maverick")),
            ("USER", "tester".to_owned()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("TZ", "UTC".to_owned()),
        ];
        let env = Mutex::new(env.map(|(name, value)| (name.to_owned(), value)).into());
        let world = Self { director: Director::start(&top.join("agent/script.json")), folder, env };
        world.add_program(&on_path("git"));
        world.git("init -q");
        world
    }

    /// Writes `maverick.yaml`, with the scripted provider as the default, and allows it.
    pub fn configure(&self, settings: &str) {
        let provider = json!({"scripted": {"command": self.agent_command(), "default": true}});
        self.write("maverick.yaml", &format!("{settings}\nagent_providers: {provider}\n"));
        self.run("allow --yes").ok();
    }

    pub fn agent_command(&self) -> Value {
        json!([programs().join("maverick"), "replay-agent", self.path("agent/script.json")])
    }

    /// Says what the agent does from now on. Each prompt gets its own thread, and may wait.
    pub fn agent(&self, behaviour: impl Fn(&Cue) -> Steps + Send + Sync + 'static) {
        self.director.direct(behaviour);
    }

    /// Every prompt so far.
    pub fn cues(&self) -> Vec<Cue> {
        self.director.cues()
    }

    /// The units that the decomposer usually answers with.
    pub fn plan_units(&self, units: &[Unit]) {
        self.director.plan(units);
    }

    /// Plans and refuels a task. Its beads' ids are the epic's, which this gives, and `.1` onwards.
    pub fn refuel(&self, task: &str, units: &[Unit]) -> String {
        self.plan_units(units);
        self.run_with_input(&format!("plan generate {task} --from-prd -"), "Add the files.").ok();
        self.json(&format!("refuel {task}"))["epic"].as_str().unwrap().to_owned()
    }

    /// Puts a program on the world's PATH.
    pub fn add_program(&self, program: &Path) {
        let link = self.path("bin").join(program.file_name().unwrap());
        std::os::unix::fs::symlink(program, link).unwrap();
    }

    /// Sets a variable for every later command.
    pub fn set_env(&self, name: &str, value: &str) {
        self.env.lock().unwrap().insert(name.to_owned(), value.to_owned());
    }

    pub fn env(&self, name: &str) -> String {
        self.env.lock().unwrap()[name].clone()
    }

    /// A path in the world: `shop` is the repository, `user` the home, `maverick` the daemon's.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(relative)
    }

    pub fn repo(&self) -> PathBuf {
        self.path("shop")
    }

    /// Writes a file, relative to the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: &str) {
        let path = self.repo().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.repo().join(path)).unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            self.write(path, content);
            self.git(&format!("add '{path}'"));
        }
        self.git("commit -q --allow-empty -m 'By hand'");
    }

    /// A program in the repository, with the world's environment and no other.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let cwd = Some(self.repo()).filter(|repo| repo.exists()).unwrap_or_else(|| self.path(""));
        command.current_dir(cwd).env_clear().envs(self.env.lock().unwrap().iter());
        command
    }

    /// Starts a shell line, in which `maverick` is the program under test.
    pub fn start_sh(&self, line: &str) -> Running {
        let mut shell = self.command("/bin/sh");
        shell.env("PATH", format!("{}:{}", programs().display(), self.env("PATH")));
        Running::start(shell.args(["-c", line]), line)
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.start_sh(line).wait()
    }

    /// Starts `maverick` with arguments as the shell reads them.
    pub fn start(&self, arguments: &str) -> Running {
        self.start_sh(&format!("exec maverick {arguments}"))
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.start(arguments).wait()
    }

    pub fn run_with_input(&self, arguments: &str, input: &str) -> Ran {
        self.start(arguments).with_input(input).wait()
    }

    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).ok().json()
    }

    pub fn git(&self, arguments: &str) -> String {
        self.sh(&format!("git {arguments}")).ok().stdout.trim_end().to_owned()
    }

    /// The subjects of the commits that a task's branch has beyond `main`, oldest first.
    pub fn subjects(&self, task: &str) -> Vec<String> {
        let log = self.git(&format!("log --reverse --format=%s main..maverick/{task}"));
        log.lines().map(str::to_owned).collect()
    }

    /// The ids of the open human beads.
    pub fn inbox(&self) -> Vec<String> {
        let beads = self.json("brief --human");
        beads
            .as_array()
            .unwrap()
            .iter()
            .map(|bead| bead["id"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Edits `.maverick/config.json` as someone else's commit would, without allowing it.
    pub fn edit_config(&self, edit: impl FnOnce(&mut Value)) {
        let mut config = serde_json::from_str(&self.read(".maverick/config.json")).unwrap();
        edit(&mut config);
        self.write(".maverick/config.json", &format!("{config:#}"));
    }

    /// Adds and trusts a second scripted provider.
    pub fn add_provider(&self, name: &str) {
        self.edit_config(|config| {
            config["agent_providers"][name] = json!({"command": self.agent_command()})
        });
        self.run(&format!("agent trust {name} --yes")).ok();
        self.run("allow --yes").ok();
    }

    /// The command lines that name anything in this world. The daemon's own does not.
    pub fn processes(&self) -> Vec<String> {
        let top = self.path("").display().to_string();
        process::processes()
            .into_iter()
            .map(|(_, line)| line)
            .filter(|line| line.contains(&top))
            .collect()
    }

    pub fn daemon_pid(&self) -> u32 {
        self.json("daemon status")["pid"].as_u64().unwrap().try_into().unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.env.lock().unwrap().remove("MAVERICK_SOCKET");
        self.command(programs().join("maverick")).args(["daemon", "stop"]).output().ok();
    }
}
