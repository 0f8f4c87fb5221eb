//! Folders that agents and gates have written in. Links in them are never followed, and the
//! permissions that they left are no obstacle.

use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use maverick_core::Result;

/// Removes a file or a folder, if it is there.
pub fn remove_path(path: &Path) -> Result<()> {
    match fs_err::symlink_metadata(path) {
        Ok(found) if found.is_dir() => Ok(fs_err::remove_dir_all(path).or_else(|_| {
            unlock_all(path);
            fs_err::remove_dir_all(path)
        })?),
        Ok(_) => Ok(fs_err::remove_file(path)?),
        Err(_) => Ok(()),
    }
}

/// The bytes of disk that a folder takes, as far as it can be read.
pub fn disk_usage(folder: &Path) -> u64 {
    let mut bytes = 0;
    walk(folder, |_, found| bytes += found.blocks() * 512);
    bytes
}

/// Lets the owner read every file below `folder`, and change every folder.
pub(crate) fn unlock_all(folder: &Path) {
    walk(folder, unlock);
}

/// Lets the owner change every folder below `top`, short of those that `skip` names.
pub(crate) fn unlock_folders(top: &Path, skip: impl Fn(&OsStr) -> bool) {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        path.symlink_metadata().inspect(|found| unlock(&path, found)).ok();
        let entries = path.read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(folders.filter(|entry| !skip(&entry.file_name())).map(|entry| entry.path()));
    }
}

pub(crate) fn unlock(path: &Path, found: &Metadata) {
    let needed = if found.is_dir() { 0o700 } else { 0o400 };
    if !found.is_symlink() && found.mode() & needed != needed {
        fs_err::set_permissions(path, Permissions::from_mode(found.mode() | needed)).ok();
    }
}

/// Whether `relative` is a folder below `top`, with no link on the way.
pub(crate) fn is_real_folder(top: &Path, relative: &Path) -> bool {
    let mut steps = relative.ancestors().filter(|step| !step.as_os_str().is_empty());
    steps.all(|step| {
        // A final slash would make the system follow a link.
        let path = top.join(step).components().collect::<PathBuf>();
        path.symlink_metadata().is_ok_and(|found| found.is_dir())
    })
}

/// The paths below `top`, relative to it, that `matches` accepts, given whether each is a folder.
/// Those are not looked into.
pub(crate) fn outermost(top: &Path, matches: impl Fn(&Path, bool) -> bool) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        for entry in top.join(&folder).read_dir().into_iter().flatten().flatten() {
            let path = folder.join(entry.file_name());
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if matches(&path, is_dir) {
                found.push(path.to_string_lossy().into_owned());
            } else if is_dir {
                pending.push(path);
            }
        }
    }
    found
}

/// Visits a folder before it is listed.
fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata)) {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        visit(&path, &found);
        if found.is_dir() {
            pending.extend(path.read_dir().into_iter().flatten().flatten().map(|e| e.path()));
        }
    }
}
