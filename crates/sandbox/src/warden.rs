//! The process between the daemon and a command. It returns only when no descendant is left.
//!
//! On Linux it inherits every orphan below it, so having no children means having no descendants.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use maverick_core::{Context, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, WaitOptions, getpid, setsid, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::Ending;
use crate::orders::{Orders, Report, receive_streams};
use crate::processes::Process;

/// How long a process has to end after it is asked, and again after it is killed.
pub(crate) const GRACE: Duration = Duration::from_secs(2);

const INHERITS_ORPHANS: bool = cfg!(target_os = "linux");

/// The whole of the warden program. Call it before any thread is started.
///
/// The orders arrive on standard input, so the arguments are not used.
pub fn warden_main(_args: impl Iterator<Item = OsString>) -> ExitCode {
    let (report, code) = match Warden::start() {
        Ok(warden) => (Report::Ended(warden.supervise()), ExitCode::SUCCESS),
        Err(error) => (Report::Failed(error.to_string()), ExitCode::FAILURE),
    };
    // The daemon may be dead by now.
    let _ = io::stderr().write_all(report.encode().as_bytes());
    code
}

struct Warden {
    daemon: BufReader<UnixStream>,
    /// Readable after a signal.
    bell: UnixStream,
    asked_to_stop: Arc<AtomicBool>,
    daemon_is_gone: bool,
    command: i32,
    ending: Option<Ending>,
}

impl Warden {
    fn start() -> Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let streams = receive_streams(&socket)?;
        let mut daemon = BufReader::new(socket);
        let orders = Orders::decode(&mut daemon)?;
        // No sandbox governs a file that is open already, such as one the daemon inherited.
        close_fds::set_fds_cloexec(3, &[]);

        // A session of its own takes the daemon's terminal out of the command's reach.
        if let Err(cause) = setsid()
            && nix::unistd::getsid(None) != Ok(nix::unistd::getpid())
        {
            return Err(Error::failed("Cannot start a session").cause(cause));
        }
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_child_subreaper(Some(getpid()))?;
            // Whoever kills the daemon by name must leave its wardens to clean up.
            rustix::thread::set_name(c"maverick-warden")?;
        }

        let (bell, clapper) = UnixStream::pair()?;
        let asked_to_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&asked_to_stop))?;
        }
        for signal in [SIGHUP, SIGINT, SIGTERM, SIGCHLD] {
            signal_hook::low_level::pipe::register(signal, clapper.try_clone()?)?;
        }

        let command = match &orders.restraint {
            None => launch(&orders, streams)?,
            #[cfg(target_os = "linux")]
            Some(restraint) => {
                crate::backend::landlock::restrained(restraint, || launch(&orders, streams))?
            }
            #[cfg(not(target_os = "linux"))]
            Some(_) => return Err(Error::failed("Only Linux has Landlock")),
        };
        asked_to_stop.fetch_or(!daemon.buffer().is_empty(), Ordering::SeqCst);
        Ok(Self { daemon, bell, asked_to_stop, daemon_is_gone: false, command, ending: None })
    }

    fn supervise(mut self) -> Ending {
        while self.reap()
            && self.ending.is_none()
            && !self.daemon_is_gone
            && !self.asked_to_stop.load(Ordering::SeqCst)
        {
            self.wait_for_event(None);
        }
        self.ask();
        self.force();
        self.ending.unwrap_or(Ending::Cancelled)
    }

    /// Sends every descendant `SIGTERM`, and waits until they are gone or the grace is over.
    ///
    /// Once the daemon is gone there is no grace: its successor may reuse the workspace at once.
    fn ask(&mut self) {
        let own = getpid().as_raw_pid();
        let deadline = Instant::now() + GRACE;
        let mut asked = HashSet::new();
        while self.reap() && !self.daemon_is_gone && Instant::now() < deadline {
            // Later rounds ask only new orphans, and leave alone what a clean-up handler starts.
            let is_first_round = asked.is_empty();
            for process in wards() {
                if (is_first_round || process.parent == own) && asked.insert(process.pid) {
                    process.signal(Signal::TERM);
                    process.signal(Signal::CONT);
                }
            }
            self.wait_for_event(Some(deadline));
        }
    }

    /// Gives up only on a process that it may not or cannot kill.
    fn force(&mut self) {
        let own = getpid().as_raw_pid();
        let kill = || wards().iter().for_each(|process| process.kill(own));
        if !INHERITS_ORPHANS {
            kill();
        }
        let deadline = Instant::now() + GRACE;
        while self.reap() && Instant::now() < deadline {
            kill();
            self.wait_for_event(Some(Instant::now() + GRACE / 20));
        }
    }

    /// Collects the children that have ended, and tells whether any remain.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid.as_raw_pid() == self.command => {
                    let signalled = status.terminating_signal().map(Ending::Signalled);
                    self.ending = self.ending.or(status.exit_status().map(Ending::Exited));
                    self.ending = self.ending.or(signalled);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Sleeps until a signal, a word from the daemon, or the deadline.
    fn wait_for_event(&mut self, deadline: Option<Instant>) {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        let mut sources =
            [&self.bell, self.daemon.get_ref()].map(|socket| PollFd::new(socket, PollFlags::IN));
        let watched = if self.daemon_is_gone { 1 } else { 2 };
        if poll(&mut sources[..watched], timeout.as_ref()).is_err() {
            return;
        }
        let [rang, spoke] = sources.map(|source| !source.revents().is_empty());
        let mut scrap = [0; 256];
        if rang {
            let _ = self.bell.read(&mut scrap);
        }
        if spoke {
            match self.daemon.get_mut().read(&mut scrap) {
                Ok(1..) => self.asked_to_stop.store(true, Ordering::SeqCst),
                Ok(0) | Err(_) => self.daemon_is_gone = true,
            }
        }
    }
}

fn wards() -> Vec<Process> {
    let own = getpid().as_raw_pid();
    Process::trees(|process| process.is_ward_of(own))
}

fn launch(orders: &Orders, [stdin, stdout, stderr]: [OwnedFd; 3]) -> Result<i32> {
    let mut command = std::process::Command::new(&orders.program);
    if let Some((name, args)) = orders.argv.split_first() {
        command.arg0(name).args(args);
    }
    command
        .current_dir(&orders.cwd)
        .env_clear()
        .envs(orders.env.iter().map(|(name, value)| (name, value)))
        // A script's `kill 0` must not reach the warden.
        .process_group(0)
        .stdin(stdin)
        .stdout(stdout)
        .stderr(stderr);
    let child = command.spawn().context(|| format!("Cannot run `{}`", orders.program.display()))?;
    Ok(child.id().cast_signed())
}
