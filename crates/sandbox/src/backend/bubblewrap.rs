//! A policy as arguments for bubblewrap.
//!
//! The warden is process 1 of the new process namespace. Nothing inside can kill it, and when it
//! exits the kernel kills everything else.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::Network;
use crate::orders::Orders;
use crate::rules::{Access, Resolved, Rules};

#[derive(Clone, Copy, PartialEq)]
enum Mount {
    Rule(Access),
    /// A writable folder that is bound onto itself, so that it cannot be renamed.
    Pin,
    Tmp,
    Dev,
    Proc,
}

/// The command line up to the warden.
pub(super) fn words(
    program: &Path,
    rules: &Rules,
    network: Network,
    orders: &Orders,
) -> Vec<OsString> {
    let mut words: Vec<OsString> = vec![program.into()];
    let mut push = |option: &str, paths: &[&Path]| {
        words.extend(option.split(' ').map(OsString::from));
        words.extend(paths.iter().map(OsString::from));
    };
    push("--unshare-pid --as-pid-1 --unshare-ipc --cap-drop ALL", &[]);
    if network == Network::Loopback {
        push("--unshare-net", &[]);
    }

    let (mounts, links) = plan(rules, orders);
    let mut masks = Vec::new();
    for (path, mount) in &mounts {
        match mount {
            Mount::Rule(Access::Hidden) if path.is_dir() => {
                push("--tmpfs", &[path]);
                masks.push(path);
            }
            // The mount allows no devices, so this cannot be opened.
            Mount::Rule(Access::Hidden) => push("--ro-bind /dev/null", &[path]),
            Mount::Rule(Access::Read) => push("--ro-bind-try", &[path, path]),
            Mount::Rule(Access::Write) if path.starts_with("/dev") => {
                push("--dev-bind-try", &[path, path]);
            }
            Mount::Rule(Access::Write) | Mount::Pin => push("--bind-try", &[path, path]),
            Mount::Tmp => push("--perms 1777 --tmpfs", &[path]),
            Mount::Dev => push("--dev", &[path]),
            Mount::Proc => {
                push("--proc", &[path]);
                // Root needs no capability to change the kernel's settings there.
                if rustix::process::geteuid().is_root() {
                    push("--remount-ro", &[path]);
                }
            }
        }
    }
    for (link, target) in &links {
        push("--symlink", &[target, link]);
    }
    // Last, because the mount points and links inside had to be made first.
    for mask in masks {
        push("--remount-ro", &[mask]);
    }
    push("--", &[]);
    words
}

/// The mounts that change something, and the links that they cover and must be made again.
fn plan(
    rules: &Rules,
    orders: &Orders,
) -> (BTreeMap<PathBuf, Mount>, BTreeSet<(PathBuf, PathBuf)>) {
    let mut wanted =
        BTreeMap::from([("/".into(), Mount::Rule(Access::Read)), ("/dev".into(), Mount::Dev)]);
    let mut links = BTreeSet::from_iter(rules.links.iter().cloned());
    if let Some(Resolved { path: tmp, .. }) = Resolved::new(Path::new("/tmp")) {
        // Whatever the command names under `/tmp` keeps the whole entry of `/tmp` that holds it:
        // a program needs the libraries beside its folder.
        let entry =
            |path: &Path| path.ancestors().find(|up| up.parent() == Some(&tmp)).map(Path::to_owned);
        let visible = |path: &Path| rules.access(path) != Access::Hidden;
        for named in named_paths(orders).filter(|named| visible(&named.path)) {
            let mut kept = Vec::from_iter(entry(&named.path));
            for (link, target) in named.links {
                match entry(&link) {
                    Some(entry) if entry != link && visible(&link) => kept.push(entry),
                    // Version managers put such links on `PATH`, in the hidden runtime folder.
                    _ => _ = links.insert((link, target)),
                }
            }
            wanted.extend(
                kept.into_iter().map(|path| (path.clone(), Mount::Rule(rules.access(&path)))),
            );
        }
        wanted.insert(tmp, Mount::Tmp);
    }
    wanted.extend(rules.paths.iter().map(|(path, access)| (path.clone(), Mount::Rule(*access))));
    wanted.extend(
        rules
            .pinned()
            .filter(|path| !rules.paths.contains_key(*path))
            .map(|path| (path.into(), Mount::Pin)),
    );
    wanted.retain(|path, _| !path.starts_with("/proc"));
    wanted.insert("/proc".into(), Mount::Proc);

    let covering = |mounts: &BTreeMap<PathBuf, Mount>, path: &Path| {
        path.ancestors().find_map(|up| mounts.get(up)).copied()
    };
    let mut mounts = BTreeMap::new();
    for (path, &mount) in &wanted {
        let is_idle = match (covering(&mounts, path), mount) {
            (_, Mount::Pin | Mount::Rule(Access::Write)) => false,
            // It is absent already, and a tool may want that name for itself.
            (Some(Mount::Tmp | Mount::Dev), Mount::Rule(Access::Hidden)) => {
                !wanted.keys().any(|other| other != path && other.starts_with(path))
            }
            (above, mount) => above == Some(mount),
        };
        if !is_idle {
            mounts.insert(path.clone(), mount);
        }
    }
    links.retain(|(link, _)| match covering(&mounts, link) {
        Some(Mount::Dev) => link.starts_with("/dev/shm"),
        above => matches!(above, Some(Mount::Tmp | Mount::Rule(Access::Hidden))),
    });
    (mounts, links)
}

/// The existing paths in a command: whole words, and the parts of `--flag=/a` and `/a:/b`.
fn named_paths(orders: &Orders) -> impl Iterator<Item = Resolved> {
    let words = [orders.program.as_os_str(), orders.cwd.as_os_str()]
        .into_iter()
        .chain(orders.argv.iter().map(OsString::as_os_str))
        .chain(orders.env.iter().map(|(_, value)| value.as_os_str()))
        .map(OsStr::as_bytes);
    let paths: BTreeSet<_> = words
        .flat_map(|word| word.split(|byte| b"=:".contains(byte)).chain([word]))
        .map(|part| Path::new(OsStr::from_bytes(part)))
        // These two would resolve to the daemon's own open files.
        .filter(|path| {
            path.is_absolute() && !path.starts_with("/proc") && !path.starts_with("/dev")
        })
        .collect();
    paths.into_iter().filter_map(Resolved::new)
}
