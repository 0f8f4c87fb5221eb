//! Starting a command under a warden, and running one to its end.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use maverick_core::config::SandboxBackend;
use maverick_core::{Context, Environment, Error, Result};
use tokio_util::sync::CancellationToken;

use crate::backend::Backend;
use crate::capture::{self, Excerpt};
use crate::orders::Orders;
use crate::{Child, Command, Ending, Enforcement, Policy};

/// Starts commands that are supervised and, unless it is off, confined.
#[derive(Clone, Debug)]
pub struct Sandbox {
    warden: Vec<OsString>,
    backend: Backend,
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
    /// Finds the best backend that `choice` allows, by running a command in each.
    ///
    /// `warden` is the absolute path, and leading arguments, of a program whose `main` calls
    /// [`warden_main`](crate::warden_main). `bwrap` is looked up on the `PATH` of `env`.
    pub async fn detect(
        warden: Vec<OsString>,
        choice: SandboxBackend,
        env: &Environment,
    ) -> Result<Self> {
        let mut refusal = Error::refused("No sandbox works on this machine").hint(
            "Install bubblewrap, or run agents unconfined with `sandbox: {backend: off}` \
             in your own `config.yaml` in `MAVERICK_HOME`",
        );
        for candidate in Backend::candidates(choice, env) {
            let probed =
                async { Self { warden: warden.clone(), backend: candidate? }.probe().await };
            match probed.await {
                Ok(sandbox) => return Ok(sandbox),
                Err(error) => {
                    tracing::debug!(%error, "Passing over a sandbox backend");
                    refusal = refusal.cause(error);
                }
            }
        }
        refusal.causes.dedup();
        Err(refusal)
    }

    /// Checks that a command starts, and that a hidden file is out of its reach.
    async fn probe(self) -> Result<Self> {
        if !self.is_confined() {
            return Ok(self);
        }
        let command =
            Command::new("/bin/sh", &Environment::default()).args(["-c", "! (: < /etc/passwd)"]);
        let policy = Policy { hidden: vec!["/etc/passwd".into()], ..Policy::default() };
        let limits = Limits { time: Duration::from_secs(30), output: 1024 };
        let failure = || format!("The backend `{}` does not work", self.backend.name());
        let finished =
            self.run(command, &policy, limits, &CancellationToken::new()).await.context(failure)?;
        match finished.ending {
            Ending::Exited(0) => Ok(self),
            Ending::Exited(1) => Err(Error::failed(failure()).cause("A hidden file was readable")),
            ending => {
                Err(Error::failed(failure()).cause(format!("Its check ended as `{ending:?}`")))
            }
        }
    }

    /// Supervises but does not confine: of a policy, only `temp` has an effect.
    pub fn unconfined(warden: Vec<OsString>) -> Self {
        Self { warden, backend: Backend::Off }
    }

    pub fn is_confined(&self) -> bool {
        !matches!(self.backend, Backend::Off)
    }

    pub fn describe(&self) -> Enforcement {
        self.backend.describe()
    }

    /// Starts `command` with all three streams piped. If it was given its input, `stdin` is `None`.
    pub fn spawn(&self, mut command: Command, policy: &Policy) -> Result<Child> {
        let failure = command.cannot_start();
        if let Some(temp) = policy.temp_folder() {
            if !temp.is_dir() {
                let cause = format!("There is no temporary folder `{}`", temp.display());
                return Err(Error::failed(failure).cause(cause));
            }
            command = command.env("TMPDIR", temp);
        }
        let mut orders = Orders {
            program: command.locate()?,
            argv: [command.program].into_iter().chain(command.args).collect(),
            cwd: command.cwd,
            env: command.env.into_iter().collect(),
            restraint: None,
        };
        let mut child = self
            .warden(policy, &mut orders)
            .and_then(|warden| Child::start(warden, &orders, failure.clone()))
            .context(|| failure)?;
        if let Some(input) = command.stdin
            && let Some(pipe) = child.stdin.take()
        {
            capture::feed(pipe, input);
        }
        Ok(child)
    }

    fn warden(&self, policy: &Policy, orders: &mut Orders) -> Result<tokio::process::Command> {
        let wrapper = self.backend.confine(&self.warden, policy, orders)?;
        let mut words = wrapper.iter().chain(&self.warden);
        let program = words.next().ok_or_else(|| Error::usage("No warden is named"))?;
        let mut warden = tokio::process::Command::new(program);
        warden.args(words);
        // The terminal's signals must miss a wrapper. A bare warden leaves the group by itself,
        // which it could not do as a group's leader.
        if !wrapper.is_empty() {
            warden.process_group(0);
        }
        Ok(warden)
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
