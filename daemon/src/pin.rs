//! The daemon's own copy of its program. An upgrade may replace or remove the installed one while
//! work is running, and a daemon understands only the wardens of its own version.

use std::io;
use std::path::{Path, PathBuf};

use maverick_api::Paths;
use rustix::fs::{Access, access, statvfs};

use crate::listen::DaemonLock;

/// Gives `program` itself where the home cannot hold a program that runs.
pub(crate) fn pin(program: &Path, paths: &Paths, _: &DaemonLock) -> PathBuf {
    let pinned = paths.home().join("warden");
    fs_err::remove_file(&pinned).ok();
    let made = fs_err::hard_link(program, &pinned).or_else(|_| copy(program, &pinned));
    match made.and_then(|()| Ok(access(&pinned, Access::EXEC_OK)?)) {
        Ok(()) => pinned,
        Err(error) => {
            tracing::warn!(%error, "cannot keep a copy of the program");
            fs_err::remove_file(&pinned).ok();
            program.to_owned()
        }
    }
}

/// A copy is not worth more than a tenth of the room that is left.
fn copy(program: &Path, to: &Path) -> io::Result<()> {
    let disk = statvfs(to.parent().unwrap_or(to))?;
    if disk.f_bavail.saturating_mul(disk.f_frsize) / 10 < program.metadata()?.len() {
        return Err(io::ErrorKind::StorageFull.into());
    }
    fs_err::copy(program, to).map(drop)
}
