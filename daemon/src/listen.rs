//! Becoming the one daemon of a home, and taking its socket.

use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use maverick_api::v1::Error;
use maverick_api::{Paths, Result};
use tokio::net::UnixListener;

/// How long another daemon may take to finish starting or stopping.
const PATIENCE: Duration = Duration::from_mins(1);

/// Proof that this process is the home's only daemon. A pid on disk would prove nothing.
pub(crate) struct DaemonLock {
    _held: File,
}

/// Gives nothing if another daemon serves this home.
pub(crate) fn become_the_daemon(paths: &Paths) -> Result<Option<DaemonLock>> {
    let (lock, started) = (paths.daemon_lock()?, Instant::now());
    let (socket, _folder) = Paths::within_reach(&paths.socket())?;
    while started.elapsed() < PATIENCE {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(DaemonLock { _held: lock })),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) if UnixStream::connect(&socket).is_ok() => {
                return Ok(None);
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    Err(Error::failed(format!(
        "Another daemon holds `{}`, but does not answer",
        paths.home().display()
    ))
    .hint("End that `maverickd` process. Its work goes on at the next start"))
}

/// Replaces a dead daemon's socket, and nothing else.
pub(crate) fn bind(paths: &Paths, _lock: &DaemonLock) -> Result<UnixListener> {
    let socket = paths.socket();
    match fs_err::symlink_metadata(&socket) {
        Ok(found) if found.file_type().is_socket() => fs_err::remove_file(&socket)?,
        Ok(_) => {
            return Err(Error::failed(format!("`{}` is not a socket", socket.display()))
                .hint("Move it away"));
        }
        Err(_) => {}
    }
    let (path, _folder) = Paths::within_reach(&socket)?;
    let listener = UnixListener::bind(path).map_err(|error| {
        Error::failed(format!("Cannot listen on `{}`", socket.display())).cause(error)
    })?;
    fs_err::set_permissions(&socket, Permissions::from_mode(0o600))?;
    Ok(listener)
}
