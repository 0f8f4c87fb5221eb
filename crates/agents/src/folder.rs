//! File access beneath a folder that an agent can write, and so fill with links and pipes.

use std::io::{self, Read, Write};
use std::path::Path;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

const MAX_FILE: u64 = 16 << 20;

pub(crate) fn open(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Opens an ordinary file, and never waits on anything else.
pub(crate) fn open_file(dir: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    let file = dir.open_with(path, OpenOptions::new().read(true).nonblock(true))?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("It is not a file")) }
}

pub(crate) fn read(dir: &Dir, path: &Path) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if open_file(dir, path)?.take(MAX_FILE + 1).read_to_end(&mut content)? as u64 > MAX_FILE {
        return Err(io::Error::other("It is larger than 16 MiB"));
    }
    Ok(content)
}

/// Puts a private file in place in one step.
pub(crate) fn write(dir: &Dir, path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map(|parent| dir.create_dir_all(parent)).transpose()?;
    let draft = path.with_added_extension(uuid::Uuid::new_v4().simple().to_string());
    let mut options = OpenOptions::new();
    let mut file = dir.open_with(&draft, options.write(true).create_new(true).mode(0o600))?;
    file.write_all(content).and_then(|()| dir.rename(&draft, dir, path)).inspect_err(|_| {
        let _ = dir.remove_file(&draft);
    })
}

/// Removes everything but the paths that `keep` names, in which `*` stands for any one name.
pub(crate) fn prune(dir: &Dir, keep: &[&str]) -> io::Result<()> {
    for entry in dir.entries()? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let below: Vec<&str> = keep
            .iter()
            .map(|path| path.split_once('/').unwrap_or((path, "")))
            .filter_map(|(first, rest)| (first == "*" || name == first).then_some(rest))
            .collect();
        match (kind.is_dir(), below.is_empty()) {
            _ if below.contains(&"") && !kind.is_symlink() => {}
            (true, false) => prune(&entry.open_dir()?, &below)?,
            (true, true) => dir.remove_dir_all(name)?,
            (false, _) => dir.remove_file(name)?,
        }
    }
    Ok(())
}
