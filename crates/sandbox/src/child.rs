//! A running command, as the daemon sees it.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use maverick_core::{Context, Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::orders::{Orders, Report, send_streams};
use crate::processes::Process;
use crate::spawned::{Spawned, kill_strays};
use crate::warden::GRACE;

/// The most that is read of what a warden says.
const REPORT_LIMIT: u64 = 64 << 10;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

/// A command and all its descendants. Dropping it kills them.
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    lifeline: UnixStream,
    stop: CancellationToken,
    state: State,
}

enum State {
    Running(JoinHandle<Result<Ending>>),
    Ended(Result<Ending>),
}

impl Child {
    /// Waits until the command has ended and every descendant is gone. It is cancel-safe.
    ///
    /// An error means that the command could not be started.
    pub async fn wait(&mut self) -> Result<Ending> {
        let outcome = match &mut self.state {
            State::Running(task) => task.await.unwrap_or_else(|cause| Err(cause.into())),
            State::Ended(outcome) => return outcome.clone(),
        };
        self.state = State::Ended(outcome.clone());
        outcome
    }

    /// Asks every process to end, kills those that remain after a short grace, and returns as soon
    /// as all are gone. The ending is the command's own, or `Cancelled` if it has none.
    pub async fn stop(&mut self) -> Ending {
        self.stop.cancel();
        self.wait().await.unwrap_or(Ending::Cancelled)
    }

    /// Starts `warden` and gives it `orders`. `failure` heads the error if the command never runs.
    pub(crate) fn start(
        mut warden: tokio::process::Command,
        orders: &Orders,
        failure: String,
    ) -> Result<Self> {
        let (lifeline, far_end) = UnixStream::pair()?;
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        send_streams(&lifeline, [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()])?;
        let stdin = ChildStdin::from_std(OwnedFd::from(stdin).into())?;
        let stdout = ChildStdout::from_std(OwnedFd::from(stdout).into())?;
        let stderr = ChildStderr::from_std(OwnedFd::from(stderr).into())?;
        lifeline.set_nonblocking(true)?;
        let socket = tokio::net::UnixStream::from_std(lifeline.try_clone()?)?;

        let program = warden.as_std().get_program().to_owned();
        warden
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(far_end.try_clone()?))
            .stdout(Stdio::null())
            .stderr(OwnedFd::from(far_end));
        let warden =
            Spawned::start(warden).context(|| format!("Cannot run `{}`", program.display()))?;

        let stop = CancellationToken::new();
        let watching = watch(warden, socket, orders.encode(), stop.clone());
        let task = tokio::spawn(async { watching.await.context(|| failure) });
        Ok(Self {
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            lifeline,
            stop,
            state: State::Running(task),
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.lifeline.shutdown(Shutdown::Write);
        self.stop.cancel();
    }
}

/// Talks to a warden until it ends, and cleans up in its place if it is killed or stuck.
async fn watch(
    mut warden: Spawned,
    mut socket: tokio::net::UnixStream,
    orders: Vec<u8>,
    stop: CancellationToken,
) -> Result<Ending> {
    let pid = warden.pid();
    let since = Process::from_proc(pid).map_or(u64::MAX, |process| process.started);
    let (reader, mut writer) = socket.split();
    let mut reader = reader.take(REPORT_LIMIT);
    let mut said = Vec::new();
    let speak = async {
        // A warden that cannot listen says why, or is found dead.
        let _ = writer.write_all(&orders).await;
        stop.cancelled().await;
        let _ = writer.write_all(b"!").await;
        std::future::pending().await
    };
    let listen = async {
        let _ = reader.read_to_end(&mut said).await;
        warden.child.wait().await
    };
    let lose_patience = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE * 2).await;
    };
    let status = tokio::select! {
        status = listen => Some(status?),
        () = speak => None,
        () = lose_patience => None,
    };

    let said = String::from_utf8_lossy(&said);
    match Report::decode(&said) {
        Some(Report::Ended(ending)) => return Ok(ending),
        Some(Report::Failed(cause)) => return Err(Error::failed(cause)),
        None => {}
    }
    tokio::task::spawn_blocking(move || kill_strays(pid, since)).await?;
    let Some(status) = status else {
        warden.child.kill().await?;
        return Ok(Ending::Cancelled);
    };
    match (status.signal(), said.trim()) {
        (Some(signal), "") => Ok(Ending::Signalled(signal)),
        (None, "") => Err(Error::failed(format!("The warden ended with no report ({status})"))),
        (_, said) => Err(Error::failed(said)),
    }
}
