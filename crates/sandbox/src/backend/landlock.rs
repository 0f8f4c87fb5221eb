//! What a warden on Linux gives up on its command's behalf: privileges, and with Landlock, files.
//!
//! Landlock can only allow, and a right on a folder holds for everything inside. So a folder with
//! something hidden inside gets no rule, and each of its other entries gets one instead.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use maverick_core::{Context, Error, Result};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use crate::orders::Restraint;
use crate::rules::Access;

/// The newest version that adds something used here.
const NEWEST_ABI: i32 = 9;
/// The rest of `/dev` is closed: root could read a hidden file from the disk's device.
const DEVICES: [&str; 9] =
    ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"];

/// The newest version whose rights the kernel all enforces, or 0.
pub(super) fn abi() -> i32 {
    let works = |abi: ABI| {
        strict().handle_access(AccessFs::from_all(abi)).is_ok_and(|ruleset| {
            Scope::from_all(abi).is_empty() || ruleset.scope(Scope::from_all(abi)).is_ok()
        })
    };
    (1..=NEWEST_ABI).rev().find(|&abi| works(abi.into())).unwrap_or(0)
}

/// Calls `launch` on a thread that has taken on `restraint`, which its child inherits.
///
/// The warden's main thread stays outside, where the command cannot signal or inspect it.
pub(crate) fn restrained<T: Send>(
    restraint: &Restraint,
    launch: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if restraint.own_network {
        super::network::isolate().context(|| "Cannot make a network namespace")?;
    }
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || {
            restrain(restraint).context(|| "Cannot enter the sandbox")?;
            launch()
        })?;
        thread.join().unwrap_or_else(|_| Err(Error::failed("The warden's launcher panicked")))
    })
}

fn restrain(restraint: &Restraint) -> Result<()> {
    // Together these keep even root from regaining a capability when it runs a program.
    let none = CapabilitySet::empty();
    set_no_new_privs(true)?;
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;

    let abi = ABI::from(restraint.abi);
    let scopes = Scope::from_all(abi);
    let ruleset = if scopes.is_empty() { strict() } else { strict().scope(scopes)? };
    let ruleset = match &restraint.paths {
        Some(paths) => {
            allow_paths(ruleset.handle_access(AccessFs::from_all(abi))?.create()?, abi, paths)?
        }
        None if scopes.is_empty() => return Ok(()),
        None => ruleset.create()?,
    };
    ruleset.restrict_self()?;
    Ok(())
}

/// A ruleset that fails rather than enforce less than it was asked to.
fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn allow_paths(
    ruleset: RulesetCreated,
    abi: ABI,
    policy: &BTreeMap<PathBuf, Access>,
) -> Result<RulesetCreated> {
    let dev = Path::new("/dev");
    let mut paths = BTreeMap::from([("/".into(), Access::Read), (dev.into(), Access::Hidden)]);
    paths.extend(DEVICES.map(|device| (dev.join(device), Access::Write)));
    paths.extend(policy.clone());
    let hidden = paths.iter().filter(|(_, access)| **access == Access::Hidden);
    let hidden: Vec<_> = hidden
        .map(|(path, _)| Hidden { path, hides_names: path != dev && path.is_dir() })
        .collect();

    let all = AccessFs::from_all(abi);
    let read = (AccessFs::from_read(abi) | AccessFs::ResolveUnix) & all;
    let mut builder = Builder { ruleset, abi, paths: &paths };
    for (path, access) in &paths {
        match access {
            Access::Hidden => {}
            Access::Read => builder.allow_around(&hidden, path, read)?,
            Access::Write => builder.allow_around(&hidden, path, all)?,
        }
    }
    Ok(builder.ruleset)
}

#[derive(Clone, Copy)]
struct Hidden<'a> {
    path: &'a Path,
    hides_names: bool,
}

struct Builder<'a> {
    ruleset: RulesetCreated,
    abi: ABI,
    paths: &'a BTreeMap<PathBuf, Access>,
}

impl Builder<'_> {
    /// Allows all of `path` that is not `hidden`.
    fn allow_around(
        &mut self,
        hidden: &[Hidden],
        path: &Path,
        rights: BitFlags<AccessFs>,
    ) -> Result<()> {
        let inside: Vec<_> =
            hidden.iter().copied().filter(|hidden| hidden.path.starts_with(path)).collect();
        if inside.is_empty() {
            return self.allow(path, rights);
        }
        if !inside.iter().any(|hidden| hidden.hides_names) {
            self.allow(path, AccessFs::ReadDir.into())?;
        }
        // The way to each hidden path is known even through a folder that cannot be listed.
        let ways: BTreeSet<_> = inside
            .iter()
            .filter_map(|hidden| hidden.path.ancestors().find(|up| up.parent() == Some(path)))
            .collect();
        for way in ways.iter().filter(|way| !self.paths.contains_key(**way)) {
            self.allow_around(&inside, way, rights)?;
        }
        for entry in path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !ways.contains(entry.as_path()) && !self.paths.contains_key(&entry) {
                self.allow(&entry, rights)?;
            }
        }
        Ok(())
    }

    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        // What has gone, or cannot be reached, needs no rule.
        let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
        let Ok(stat) = rustix::fs::fstat(&file) else { return Ok(()) };
        let rights = match FileType::from_raw_mode(stat.st_mode) {
            // A link's target is judged where it really is.
            FileType::Symlink => return Ok(()),
            FileType::Directory => rights,
            _ => rights & AccessFs::from_file(self.abi),
        };
        (&mut self.ruleset)
            .add_rule(PathBeneath::new(file, rights))
            .context(|| format!("Cannot allow `{}`", path.display()))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    /// The versions are the ones that `Enforcement` states.
    #[test]
    #[ignore = "needs Landlock"]
    fn each_version_enforces_what_is_claimed_for_it() {
        assert!(abi() > 0, "the kernel does not offer Landlock");
        for abi in 1..=abi() {
            let root = tempfile::tempdir().unwrap();
            let at = |path: &str| root.path().canonicalize().unwrap().join(path);
            for folder in ["work/sub", "secret"] {
                std::fs::create_dir_all(at(folder)).unwrap();
            }
            for file in ["work/a", "secret/key", "plain"] {
                std::fs::write(at(file), "x").unwrap();
            }
            let _socket = UnixListener::bind(at("secret/socket")).unwrap();
            let paths = [(at("work"), Access::Write), (at("secret"), Access::Hidden)];
            let restraint = Restraint { abi, paths: Some(paths.into()), own_network: false };
            let check = || {
                restrain(&restraint).unwrap();
                assert!(std::fs::write(at("work/b"), "x").is_ok());
                assert!(std::fs::read(at("plain")).is_ok());
                assert!(std::fs::write(at("plain"), "y").is_err());
                assert!(std::fs::read(at("secret/key")).is_err());
                assert_eq!(std::fs::rename(at("work/a"), at("work/sub/a")).is_ok(), abi >= 2);
                let truncate = OFlags::RDONLY | OFlags::TRUNC;
                assert_eq!(
                    rustix::fs::open(at("plain"), truncate, Mode::empty()).is_err(),
                    abi >= 3
                );
                assert_eq!(UnixStream::connect(at("secret/socket")).is_err(), abi >= 9);
            };
            std::thread::scope(|scope| scope.spawn(check).join()).unwrap();
        }
    }
}
