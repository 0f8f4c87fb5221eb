//! Starting a command under a warden, and running one to its end.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use maverick_core::config::SandboxBackend;
use maverick_core::{Context, Environment, Error, Result};
use tokio_util::sync::CancellationToken;

use crate::capture::{self, Excerpt};
use crate::orders::Orders;
use crate::{Child, Command, Ending, Policy};

/// Starts commands that are supervised and, unless it is off, confined.
#[derive(Clone, Debug)]
pub struct Sandbox {
    warden: Vec<OsString>,
}

/// What holds on this machine, in plain sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enforcement {
    pub backend: String,
    pub enforced: Vec<String>,
    pub not_enforced: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// How many bytes to keep of each stream, from its start and its end.
    pub output: usize,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Sandbox {
    /// Finds a backend that works here.
    pub async fn detect(
        warden: Vec<OsString>,
        choice: SandboxBackend,
        _env: &Environment,
    ) -> Result<Self> {
        match choice {
            SandboxBackend::Off => Ok(Self::unconfined(warden)),
            _ => Err(Error::refused("No sandbox works on this machine").hint(
                "Set `sandbox: {backend: off}` in your own `config.yaml` in `MAVERICK_HOME`",
            )),
        }
    }

    /// Supervises but does not confine: of a policy, only `temp` has an effect.
    pub fn unconfined(warden: Vec<OsString>) -> Self {
        Self { warden }
    }

    pub fn is_confined(&self) -> bool {
        false
    }

    pub fn describe(&self) -> Enforcement {
        Enforcement {
            backend: "off".into(),
            enforced: vec!["No process outlives its command or the daemon".into()],
            not_enforced: vec!["Commands can read, write and reach all that you can".into()],
        }
    }

    /// Starts `command` with all three streams piped. If it was given its input, `stdin` is `None`.
    pub fn spawn(&self, mut command: Command, policy: &Policy) -> Result<Child> {
        if !policy.temp.as_os_str().is_empty() {
            command = command.env("TMPDIR", &policy.temp);
        }
        let program = command.locate()?;
        let failure = command.cannot_start();
        let orders = Orders {
            program,
            argv: [command.program].into_iter().chain(command.args).collect(),
            cwd: command.cwd,
            env: command.env.into_iter().collect(),
        };
        let (warden, leading) =
            self.warden.split_first().ok_or_else(|| Error::usage("No warden is named"))?;
        let mut warden = tokio::process::Command::new(warden);
        warden.args(leading);
        let mut child = Child::start(warden, &orders, failure.clone()).context(|| failure)?;
        if let Some(input) = command.stdin
            && let Some(pipe) = child.stdin.take()
        {
            capture::feed(pipe, input);
        }
        Ok(child)
    }

    /// Runs `command` until it ends, its time is up or `cancel` fires. No descendant is left.
    pub async fn run(
        &self,
        command: Command,
        policy: &Policy,
        limits: Limits,
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        let started = Instant::now();
        let (mut stdout, mut stderr) = (Excerpt::new(limits.output), Excerpt::new(limits.output));
        let ending = if cancel.is_cancelled() {
            Ending::Cancelled
        } else {
            let mut child = self.spawn(command, policy)?;
            child.stdin = None;
            let ended = CancellationToken::new();
            let keep = |excerpt: &mut Excerpt, bytes: &[u8]| {
                excerpt.push(bytes);
                Ok(())
            };
            let ((), (), ending) = tokio::try_join!(
                capture::read(child.stdout.take(), &ended, |bytes| keep(&mut stdout, bytes)),
                capture::read(child.stderr.take(), &ended, |bytes| keep(&mut stderr, bytes)),
                async {
                    let ending = tokio::select! {
                        biased;
                        ending = child.wait() => ending?,
                        () = cancel.cancelled() => Ending::Cancelled,
                        () = tokio::time::sleep(limits.time) => Ending::TimedOut,
                    };
                    child.stop().await;
                    ended.cancel();
                    Ok(ending)
                },
            )?;
            ending
        };
        let (stdout, stderr) = (stdout.into_text(), stderr.into_text());
        Ok(Finished { ending, stdout, stderr, elapsed: started.elapsed() })
    }
}
