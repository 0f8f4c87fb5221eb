//! What a confined command may touch.

use std::path::PathBuf;

/// Everything is readable and nothing is writable, except as stated here.
///
/// Where paths nest, the deeper rule wins. On the same path, `writable` beats `readable`, which
/// beats `hidden`. Paths are absolute. Missing ones are skipped, and so is a grant that leads
/// through a symbolic link inside a writable folder.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Folders or single files.
    pub writable: Vec<PathBuf>,
    /// Readable even inside a hidden path or under `/tmp`. Inside a writable path they are
    /// read-only, where the backend can do that.
    pub readable: Vec<PathBuf>,
    /// Neither readable, nor listable, nor connectable.
    pub hidden: Vec<PathBuf>,
    /// An existing private folder: writable, and `TMPDIR`. When empty, there is none.
    pub temp: PathBuf,
    pub network: Network,
}

impl Policy {
    pub(crate) fn temp_folder(&self) -> Option<&PathBuf> {
        Some(&self.temp).filter(|temp| !temp.as_os_str().is_empty())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// Only a loopback of its own, where the backend can enforce that.
    #[default]
    Loopback,
    Host,
}
