//! The files through which clients and the daemon find each other.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::v1::Error;

#[derive(Clone, Debug)]
pub struct Paths {
    home: PathBuf,
}

/// The longest path that every system takes for a socket.
const MAX_SOCKET_PATH: usize = 100;

impl Paths {
    /// In `home`, or else the user's data folder. Makes the folder, for its owner only.
    pub fn create(home: Option<PathBuf>) -> Result<Self> {
        let default = || {
            directories::ProjectDirs::from("", "", "maverick")
                .map(|dirs| dirs.data_dir().to_owned())
        };
        let home = home.filter(|home| !home.as_os_str().is_empty()).or_else(default);
        let home = home
            .ok_or_else(|| Error::failed("You have no home folder").hint("Set `MAVERICK_HOME`"))?;
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&home).map_err(|error| {
            Error::failed(format!("Cannot make `{}`", home.display()))
                .cause(error)
                .hint("Set `MAVERICK_HOME` to a folder that you can write to")
        })?;
        Ok(Self { home: fs_err::canonicalize(home)? })
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn socket(&self) -> PathBuf {
        self.home.join("maverick.sock")
    }

    pub fn logs(&self) -> PathBuf {
        self.home.join("logs")
    }

    /// The daemon holds a lock on this for life.
    pub fn daemon_lock(&self) -> Result<std::fs::File> {
        self.lock_file("daemon.lock")
    }

    /// Clients take turns at this to start the daemon.
    pub(crate) fn start_lock(&self) -> Result<std::fs::File> {
        self.lock_file("start.lock")
    }

    /// A path for `socket` that is short enough to bind or connect to. It works while the file
    /// beside it is open.
    pub fn within_reach(socket: &Path) -> Result<(PathBuf, Option<std::fs::File>)> {
        use std::os::fd::AsRawFd;
        match (socket.parent(), socket.file_name()) {
            _ if socket.as_os_str().len() <= MAX_SOCKET_PATH => Ok((socket.to_owned(), None)),
            (Some(folder), Some(name)) if cfg!(target_os = "linux") => {
                let folder = fs_err::File::open(folder)?.into_file();
                Ok((
                    Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name),
                    Some(folder),
                ))
            }
            _ => Err(Error::failed(format!("`{}` is too long for a socket", socket.display()))
                .hint("Set `MAVERICK_HOME` to a shorter path")),
        }
    }

    fn lock_file(&self, name: &str) -> Result<std::fs::File> {
        Ok(fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(self.home.join(name))?
            .into_file())
    }
}
