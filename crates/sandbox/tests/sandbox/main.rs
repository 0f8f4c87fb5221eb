//! The sandbox against real processes, under each backend.
//!
//! This program is also its own warden, a stand-in daemon, and the tool that commands run.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod confinement;
mod direct;
mod supervision;
mod tool;
mod world;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use libtest_mimic::{Arguments, Trial};

use crate::world::{World, detect};

type Case = (&'static str, fn(World) -> LocalBoxFuture<'static, ()>);

macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub(crate) const CASES: &[crate::Case] =
            &[$((stringify!($name), |world| Box::pin($name(world)))),*];
    };
}
pub(crate) use cases;

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    match args.next().unwrap_or_default().to_str() {
        Some("warden") => maverick_sandbox::warden_main(args),
        Some("tool") => tool::main(args.map(|arg| arg.into_string().unwrap()).collect()),
        _ => libtest_mimic::run(&Arguments::from_args(), trials()).exit_code(),
    }
}

fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let mut add = |cases: &[Case], backend: &'static str, base: &'static str, needs: &str| {
        for &(name, case) in cases {
            let place = if base == "/tmp" { "" } else { "outside_tmp::" };
            let trial = Trial::test(format!("{backend}::{place}{name}"), move || {
                block_on(async { case(World::new(backend, base).await).await });
                Ok(())
            });
            trials.push(trial.with_kind(needs).with_ignored_flag(!needs.is_empty()));
        }
    };
    add(direct::CASES, "off", "/tmp", "");
    add(supervision::CASES, "off", "/tmp", "");
    let auto = if block_on(detect("auto")).is_ok() { "" } else { "needs a sandbox" };
    for (backend, needs) in
        [("auto", auto), ("bubblewrap", "needs bubblewrap"), ("landlock", "needs Landlock")]
    {
        add(supervision::CASES, backend, "/tmp", needs);
        add(confinement::CASES, backend, "/tmp", needs);
        add(confinement::CASES, backend, "/var/tmp", needs);
    }
    let again = Trial::test("everything_as_another_user_than_root", || {
        run_again_without_root();
        Ok(())
    });
    trials.push(again.with_kind("needs bubblewrap and Landlock").with_ignored_flag(true));
    trials
}

/// A hang fails the test instead of holding up the suite.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime
        .block_on(async { tokio::time::timeout(Duration::from_secs(120), future).await.unwrap() })
}

fn run_again_without_root() {
    const NOBODY: u32 = 65534;
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    // Another program makes the copy: a file that this one has open for writing may not run.
    let copy = folder.path().join("suite");
    let copied = std::process::Command::new("cp").arg(world::own_path()).arg(&copy).status();
    assert!(copied.unwrap().success());
    std::fs::set_permissions(&copy, PermissionsExt::from_mode(0o755)).unwrap();

    let mut suite = std::process::Command::new(copy);
    suite.args(["--include-ignored", "--skip", "as_another_user", "--skip", "auto::"]);
    if rustix::process::getuid().is_root() {
        suite.uid(NOBODY).gid(NOBODY);
    }
    let output = suite.current_dir("/").output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && stdout.contains("landlock::"), "{stdout}{stderr}");
}
