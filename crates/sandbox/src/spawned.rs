//! This process's children: those that it started, and the orphans that it inherits.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};
use std::time::{Duration, Instant};

use maverick_core::{Error, Result};
use rustix::process::{Pid, Signal, getpid, kill_process_group};

use crate::processes::Process;
use crate::warden::GRACE;

static ADOPTING: AtomicBool = AtomicBool::new(false);
/// The children that tokio reaps.
static STARTED: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
/// Shared while a child exists that is not in `STARTED` yet.
static STARTING: RwLock<()> = RwLock::new(());

/// Makes this process inherit and reap the orphans among its descendants, on Linux.
///
/// A command that kills its warden then still counts as a descendant, and is ended. Call this once,
/// in a process that starts all its children through this crate: any other child is taken for an
/// orphan, and its exit status is lost.
pub fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        use maverick_core::Context;

        let adopt = || -> std::io::Result<()> {
            let mut exits = signal_hook::iterator::Signals::new([signal_hook::consts::SIGCHLD])?;
            rustix::process::set_child_subreaper(Some(getpid()))?;
            ADOPTING.store(true, Ordering::SeqCst);
            let reaper = std::thread::Builder::new().name("orphans".into());
            reaper.spawn(move || exits.forever().for_each(|_| reap_orphans())).map(drop)
        };
        adopt().context(|| "Cannot adopt orphaned processes")?;
    }
    Ok(())
}

/// A child that this crate started.
pub(crate) struct Spawned {
    pub(crate) child: tokio::process::Child,
    pid: Pid,
}

impl Spawned {
    pub(crate) fn start(mut command: tokio::process::Command) -> Result<Self> {
        let _starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
        let child = command.spawn()?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let pid = pid.ok_or_else(|| Error::failed("The new process has no id"))?;
        started().insert(pid.as_raw_pid());
        Ok(Self { child, pid })
    }

    pub(crate) fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    pub(crate) fn signal_group(&self, signal: Signal) {
        let _ = kill_process_group(self.pid, signal);
    }
}

impl Drop for Spawned {
    fn drop(&mut self) {
        started().remove(&self.pid());
        reap_orphans();
    }
}

/// Kills what a dead or stuck warden left: its session, and the orphans that are younger than it.
pub(crate) fn kill_strays(warden: i32, since: u64) {
    let own = getpid().as_raw_pid();
    let deadline = Instant::now() + GRACE;
    loop {
        let strays = {
            let _settled = settle();
            let started = started().clone();
            Process::trees(|process| {
                let is_orphan = process.parent == own && !started.contains(&process.pid);
                process.is_ward_of(warden)
                    || (ADOPTING.load(Ordering::SeqCst) && is_orphan && process.started >= since)
            })
        };
        strays.iter().for_each(|process| process.signal(Signal::KILL));
        if strays.iter().all(|process| process.is_zombie) || Instant::now() > deadline {
            return reap_orphans();
        }
        // They are not all children, so no event tells of their end.
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn reap_orphans() {
    #[cfg(target_os = "linux")]
    if ADOPTING.load(Ordering::SeqCst) {
        use nix::sys::wait::{Id, WaitPidFlag, waitid};
        use rustix::process::{WaitOptions, waitpid};

        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        let zombie = || match waitid(Id::All, peek) {
            Ok(status) => status.pid().map(|pid| pid.as_raw()),
            // The status names a real-time signal, which `nix` cannot decode.
            Err(nix::Error::EINVAL) => {
                let own = getpid().as_raw_pid();
                let family = Process::trees(|process| process.parent == own && process.is_zombie);
                family.first().map(|process| process.pid)
            }
            Err(_) => None,
        };
        // A child that tokio has yet to reap hides those behind it, until its `Spawned` drops.
        while let Some(pid) = zombie().filter(|pid| !started().contains(pid)) {
            let _settled = settle();
            if started().contains(&pid)
                || matches!(waitpid(Pid::from_raw(pid), WaitOptions::NOHANG), Ok(None))
            {
                return;
            }
        }
    }
}

/// While the guard lives, `STARTED` holds every child that this crate started.
fn settle() -> RwLockWriteGuard<'static, ()> {
    STARTING.write().unwrap_or_else(PoisonError::into_inner)
}

fn started() -> MutexGuard<'static, BTreeSet<i32>> {
    maverick_core::lock(&STARTED)
}
