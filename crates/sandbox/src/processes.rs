//! The machine's process table. Processes are chosen by descent, never by name.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

/// Whether `pid` descends from this process. True as well when that cannot be told.
pub fn is_descendant(pid: i32) -> bool {
    // An ancestor that exits during the walk breaks the chain, so a second walk may succeed.
    (0..3).find_map(|_| descends(pid)).unwrap_or(true)
}

fn descends(mut pid: i32) -> Option<bool> {
    let own = getpid().as_raw_pid();
    let listing = (!cfg!(target_os = "linux")).then(Process::all);
    let mut seen = HashSet::new();
    while pid > 0 && seen.insert(pid) {
        let process = match &listing {
            Some(listing) => *listing.iter().find(|process| process.pid == pid)?,
            None => Process::from_proc(pid)?,
        };
        // Where wardens inherit no orphans, an orphan is known by its warden's session.
        if listing
            .iter()
            .flatten()
            .any(|leader| leader.pid == process.session && leader.parent == own)
        {
            return Some(true);
        }
        match process.parent {
            0 => return Some(false),
            parent if parent == own => return Some(true),
            parent => pid = parent,
        }
    }
    None
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Process {
    pub(crate) pid: i32,
    pub(crate) parent: i32,
    pub(crate) group: i32,
    pub(crate) session: i32,
    pub(crate) is_zombie: bool,
    /// In clock ticks since boot, on Linux only.
    pub(crate) started: u64,
}

impl Process {
    /// The processes for which `is_root` holds, and all their descendants.
    pub(crate) fn trees(is_root: impl Fn(&Self) -> bool) -> Vec<Self> {
        let (mut found, mut rest): (Vec<_>, Vec<_>) = Self::all().into_iter().partition(is_root);
        let mut next = 0;
        while let Some(parent) = found.get(next).map(|process| process.pid) {
            found.extend(rest.extract_if(.., |process| process.parent == parent));
            next += 1;
        }
        found
    }

    /// Whether `warden` started or inherited this process. A warden leads its own session.
    pub(crate) fn is_ward_of(&self, warden: i32) -> bool {
        self.pid != warden && (self.parent == warden || self.session == warden)
    }

    /// A process that has exited meanwhile needs no signal, so errors are dropped.
    pub(crate) fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid) {
            let _ = kill_process(pid, signal);
        }
    }

    /// Kills the process and its group, which holds any child that it forked since it was listed.
    /// The group of `warden` is spared.
    pub(crate) fn kill(&self, warden: i32) {
        self.signal(Signal::KILL);
        // To the kernel, group 1 means every process.
        if self.group > 1
            && self.group != warden
            && let Some(group) = Pid::from_raw(self.group)
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    fn all() -> Vec<Self> {
        if !cfg!(target_os = "linux") {
            return Self::from_ps();
        }
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| Self::from_proc(entry.file_name().to_str()?.parse().ok()?))
            .collect()
    }

    pub(crate) fn from_proc(pid: i32) -> Option<Self> {
        Self::parse_stat(pid, &std::fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    fn parse_stat(pid: i32, stat: &[u8]) -> Option<Self> {
        // A process chooses its own name, which ends at the last parenthesis.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let fields: Vec<_> = str::from_utf8(after_name).ok()?.split_whitespace().collect();
        Some(Self {
            pid,
            is_zombie: *fields.first()? == "Z",
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    /// The table where there is no `/proc`.
    fn from_ps() -> Vec<Self> {
        let listing = std::process::Command::new("/bin/ps")
            .args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat="])
            .env_clear()
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        let parse = |line: &str| {
            let mut fields = line.split_whitespace();
            let mut number = || fields.next()?.parse::<i32>().ok();
            let (pid, parent, group) = (number()?, number()?, number()?);
            let is_zombie = fields.next()?.starts_with('Z');
            // This also drops `ps` itself, which has gone by now.
            let session = nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(pid))).ok()?.as_raw();
            Some(Self { pid, parent, group, session, is_zombie, started: 0 })
        };
        String::from_utf8_lossy(&listing).lines().filter_map(parse).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_a_parent() {
        let stat = b"70 (\xff) S 1 1 1 (x) S 40 50 60 0 -1 4 0 0 0 0 0 0 0 0 20 0 1 0 999 0 0\n";
        let expected =
            Process { pid: 70, parent: 40, group: 50, session: 60, is_zombie: false, started: 999 };
        assert_eq!(Process::parse_stat(70, stat), Some(expected));
    }

    #[test]
    #[cfg(target_os = "linux")]
    #[ignore = "needs /bin/ps"]
    fn ps_agrees_with_proc() {
        let own = Process { started: 0, ..Process::from_proc(getpid().as_raw_pid()).unwrap() };
        assert!(Process::from_ps().contains(&own));
    }
}
