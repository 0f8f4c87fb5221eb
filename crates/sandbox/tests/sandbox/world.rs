//! A scratch home with a workspace in it, and ways to run commands there.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use maverick_core::config::SandboxBackend;
use maverick_core::{Environment, Result};
use maverick_sandbox::{Command, Ending, Finished, Limits, Policy, Sandbox};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;

pub(crate) const LIMITS: Limits = Limits { time: Duration::from_secs(60), output: 1 << 20 };
/// The workspace, which is every command's folder.
pub(crate) const WORK: &str = "data/work é";

pub(crate) fn own_path() -> PathBuf {
    std::env::current_exe().unwrap()
}

pub(crate) fn warden() -> Vec<OsString> {
    vec![own_path().into(), "warden".into()]
}

/// Commands find this program as `$TOOL`.
pub(crate) fn environment() -> Environment {
    let tool = own_path().into_os_string().into_string().unwrap();
    Environment::from_iter([("PATH", std::env::var("PATH").unwrap()), ("TOOL", tool)])
}

pub(crate) async fn detect(backend: &str) -> Result<Sandbox> {
    let choice = match backend {
        "off" => SandboxBackend::Off,
        "auto" => SandboxBackend::Auto,
        "bubblewrap" => SandboxBackend::Bubblewrap,
        _ => SandboxBackend::Landlock,
    };
    Sandbox::detect(warden(), choice, &environment()).await
}

/// Moves the clock of this test's runtime forward.
pub(crate) async fn pass(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

pub(crate) struct World {
    pub(crate) backend: &'static str,
    pub(crate) sandbox: Sandbox,
    /// Hides `data`, and lets commands write to the workspace and the temporary folder inside it.
    pub(crate) policy: Policy,
    root: TempDir,
    roll_call: UnixListener,
}

impl World {
    pub(crate) async fn new(backend: &'static str, base: &str) -> Self {
        let sandbox = detect(backend).await.unwrap();
        assert!(backend == "auto" || sandbox.describe().backend == backend);
        assert_eq!(sandbox.is_confined(), backend != "off");
        let root = tempfile::tempdir_in(Path::new(base).canonicalize().unwrap()).unwrap();
        let [data, work, temp] = ["data", WORK, "data/temp"].map(|path| root.path().join(path));
        [&work, &temp].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        let roll_call = UnixListener::bind(work.join("roll-call")).unwrap();
        let policy = Policy { writable: vec![work], hidden: vec![data], temp, ..Policy::default() };
        Self { backend, sandbox, policy, root, roll_call }
    }

    pub(crate) fn at(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.at(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    /// Another program writes it: a file that this one has open for writing may not run.
    pub(crate) async fn script(&self, path: &str, text: &str) -> PathBuf {
        let path = self.at(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let write = self.sh(r#"cat > "$0""#).arg(&path).stdin(text);
        assert!(write.output(LIMITS.time).await.unwrap().status.success());
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub(crate) fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.at(path)).unwrap()
    }

    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        Command::new(program, &environment()).cwd(self.at(WORK))
    }

    /// `$ROOT` is the scratch home.
    pub(crate) fn sh(&self, script: &str) -> Command {
        self.command("sh").args(["-c", script]).env("ROOT", self.root.path())
    }

    pub(crate) async fn try_run(&self, command: Command) -> Result<Finished> {
        self.sandbox.run(command, &self.policy, LIMITS, &CancellationToken::new()).await
    }

    pub(crate) async fn run(&self, command: Command) -> Finished {
        self.try_run(command).await.unwrap()
    }

    /// The output of a script that must succeed.
    pub(crate) async fn allows(&self, script: &str) -> String {
        let finished = self.run(self.sh(script)).await;
        assert_eq!(finished.ending, Ending::Exited(0), "`{script}`: {finished:?}");
        finished.stdout
    }

    /// The complaint of a script that must fail.
    pub(crate) async fn denies(&self, script: &str) -> String {
        let finished = self.run(self.sh(script)).await;
        assert!(matches!(finished.ending, Ending::Exited(1 | 2)), "`{script}`: {finished:?}");
        finished.stderr
    }

    pub(crate) async fn succeeds(&self, script: &str) -> bool {
        self.run(self.sh(script)).await.ending == Ending::Exited(0)
    }

    /// Whether the backend says that it enforces the sentence with these words.
    pub(crate) fn claims(&self, words: &str) -> bool {
        self.sandbox.describe().enforced.iter().any(|sentence| sentence.contains(words))
    }

    /// The options of `$TOOL tool linger` for the hardest process that this system can end.
    pub(crate) fn elusive(&self) -> &'static str {
        if self.claims("No process outlives") { "detached" } else { "" }
    }

    /// Waits for the next `$TOOL tool linger` to start.
    pub(crate) async fn lingerer(&self) -> Lingerer {
        Lingerer(self.roll_call.accept().await.unwrap().0)
    }
}

/// A process that holds its end of this socket for as long as it lives.
pub(crate) struct Lingerer(UnixStream);

impl Lingerer {
    pub(crate) fn pid(&self) -> i32 {
        self.0.peer_cred().unwrap().pid().unwrap()
    }

    pub(crate) fn is_alive(&self) -> bool {
        rustix::io::read(&self.0, &mut [0]) == Err(rustix::io::Errno::AGAIN)
    }

    pub(crate) async fn dies(mut self) {
        assert_eq!(self.0.read(&mut [0]).await.unwrap(), 0);
    }
}
