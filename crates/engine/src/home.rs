//! Where the daemon keeps things.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt;
use maverick_core::{Context, Result};

const RESERVE: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// The folder must exist. Whoever else can see into it, what is made there is private.
    pub fn new(folder: &Path) -> Result<Self> {
        let home = Self(fs_err::canonicalize(folder)?);
        // What a crash left in there is of no use, and no reason not to start.
        maverick_vcs::remove_path(&home.temp()).ok();
        for name in ["caches", "sessions", "tmp", "workspaces"] {
            let folder = home.0.join(name);
            let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            made.context(|| format!("Cannot make `{}`", folder.display()))?;
        }
        fs_err::OpenOptions::new().create(true).append(true).mode(0o600).open(home.database())?;
        Ok(home)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("maverick.db")
    }

    /// The user's own settings.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.yaml")
    }

    /// Sets a little of the disk aside, so that the daemon can still say that it is full.
    pub(crate) fn keep_room(&self) {
        let reserve = self.0.join("reserve");
        if !reserve.metadata().is_ok_and(|file| file.len() >= RESERVE as u64) {
            fs_err::write(reserve, vec![1; RESERVE]).ok();
        }
    }

    pub(crate) fn give_up_room(&self) {
        fs_err::remove_file(self.0.join("reserve")).ok();
    }

    /// Holds each command's private temporary folder.
    pub(crate) fn temp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    pub(crate) fn workspaces(&self, project_key: &str) -> PathBuf {
        self.0.join("workspaces").join(project_key)
    }

    /// Package caches. Confined programs write here, so nothing unconfined may run from here.
    pub(crate) fn caches(&self, project_key: &str) -> PathBuf {
        self.0.join("caches").join(project_key)
    }

    /// Providers' state, kept between the rounds of a bead.
    pub(crate) fn sessions(&self, project_key: &str) -> PathBuf {
        self.0.join("sessions").join(project_key)
    }
}
