//! A provider's process: starting it confined, hearing from it, and ending it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use maverick_core::{Error, Permission, Result, lock};
use maverick_sandbox::{Child, Command, Network, Policy, Sandbox};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::lines::{LineReader, keep_tail};
use crate::setup::Setup;
use crate::transcript::{Stream, Transcript};
use crate::{Probe, install_advice, locate};

/// How long a process that should be ending by itself is given to do so.
const PATIENCE: Duration = Duration::from_secs(2);

/// A provider that is ready to start.
pub(crate) struct Program<'a> {
    sandbox: &'a Sandbox,
    pub(crate) command: Command,
    policy: Policy,
}

pub(crate) struct Process {
    child: Child,
    stderr: Arc<Mutex<String>>,
    listener: Option<AbortOnDropHandle<()>>,
}

/// Where an agent's output goes.
#[derive(Clone)]
pub(crate) struct Ear {
    pub(crate) transcript: Arc<Transcript>,
    last_heard: Arc<Mutex<Instant>>,
}

impl<'a> Program<'a> {
    pub(crate) fn new(sandbox: &'a Sandbox, site: &Probe, setup: &Setup) -> Result<Self> {
        let (name, words) = (&site.provider.name, &site.provider.command);
        let program = locate(&site.provider, &site.env).ok_or_else(|| {
            let program = words.first().map_or("", String::as_str);
            Error::not_found(format!("Cannot find `{program}`, the program of provider `{name}`"))
                .hint(install_advice(&site.provider, &site.env).unwrap_or_else(|| {
                    "Give its absolute path, or add its folder to `PATH`".to_owned()
                }))
        })?;
        // The model and the inbox are both beyond a private loopback.
        let mut policy = Policy { network: Network::Host, ..site.policy.clone() };
        if setup.level == Permission::ReadOnly {
            policy.writable.retain(|path| !path.starts_with(&site.workspace));
            policy.readable.push(site.workspace.clone());
        }
        policy.writable.push(setup.state_dir.clone());
        let scripts =
            words.iter().map(Path::new).filter(|word| word.is_absolute() && word.is_file());
        policy.readable.extend(scripts.chain([program.as_path()]).flat_map(installation));
        let command = Command::new(program, &setup.env).args(&setup.args).cwd(&setup.cwd);
        Ok(Self { sandbox, command, policy })
    }

    pub(crate) fn allow_program(&mut self, program: &Path) {
        self.policy.readable.extend(installation(program));
    }

    pub(crate) fn start(&self, ear: &Ear) -> Result<(Process, ChildStdin, ChildStdout)> {
        let mut child = self.sandbox.spawn(self.command.clone(), &self.policy)?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), pipe) =
            pipes.ok_or_else(|| Error::failed("The agent has no pipes"))?;
        let stderr = Arc::new(Mutex::new(String::new()));
        let (tail, ear) = (stderr.clone(), ear.clone());
        let listener = tokio::spawn(async move {
            let mut lines = LineReader::new(pipe);
            while let Some(line) = lines.next().await {
                ear.hear(Stream::Stderr, &line);
                keep_tail(&mut lock(&tail), &ear.transcript.secrets().mask(&line), 2000);
            }
        });
        Ok((
            Process { child, stderr, listener: Some(AbortOnDropHandle::new(listener)) },
            stdin,
            stdout,
        ))
    }
}

impl Process {
    pub(crate) async fn wait(&mut self) -> Result<maverick_sandbox::Ending> {
        self.child.wait().await
    }

    /// Lets it end by itself, which it has reason to, and says how it did.
    pub(crate) async fn see_out(&mut self) -> Result<String> {
        let ending = timeout(PATIENCE, self.wait()).await;
        self.stop().await;
        Ok(match ending.ok().transpose()? {
            Some(maverick_sandbox::Ending::Exited(code)) => format!("exited with code {code}"),
            Some(maverick_sandbox::Ending::Signalled(signal)) => format!("died of signal {signal}"),
            _ => "closed its output".to_owned(),
        })
    }

    /// Returns when no descendant is left, and all that they printed has been heard.
    pub(crate) async fn stop(&mut self) {
        self.child.stop().await;
        if let Some(listener) = self.listener.take() {
            let _ = timeout(PATIENCE, listener).await;
        }
    }

    /// The end of what it printed on stderr.
    pub(crate) fn last_words(&self) -> String {
        lock(&self.stderr).trim().to_owned()
    }
}

impl Ear {
    pub(crate) fn new(transcript: Arc<Transcript>) -> Self {
        Self { transcript, last_heard: Arc::new(Mutex::new(Instant::now())) }
    }

    pub(crate) fn hear(&self, stream: Stream, text: &str) {
        self.stir();
        self.transcript.stream(stream, text);
    }

    /// Notes a sign of life.
    pub(crate) fn stir(&self) {
        *lock(&self.last_heard) = Instant::now();
    }

    pub(crate) fn silence(&self) -> Duration {
        lock(&self.last_heard).elapsed()
    }
}

/// What must be readable for a program to run, even if it lies in a hidden folder.
fn installation(program: &Path) -> [PathBuf; 2] {
    let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    let packages = |path: &Path| {
        let outermost = path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        outermost.unwrap_or(path).to_owned()
    };
    [packages(program), packages(&real)]
}
