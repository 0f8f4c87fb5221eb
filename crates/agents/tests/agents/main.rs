//! Runs agents through the crate's public API. The binary is also the warden, the scripted agent
//! and the bridge.
#![allow(clippy::unwrap_used, clippy::print_stdout, clippy::print_stderr)]

/// The trials for some async functions of a module.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
            vec![$(crate::trial(module_path!(), stringify!($test), $test)),*]
        }
    };
}

mod catalog;
mod endings;
mod levels;
mod logins;
mod plain;
mod puppet;
mod real;
mod sessions;
mod tools;
mod world;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("warden") => maverick_sandbox::warden_main(std::env::args_os().skip(2)),
        Some("puppet") => puppet::main(),
        Some("serve-inbox") => puppet::bridge(),
        _ => {
            let trials = [
                catalog::trials,
                endings::trials,
                levels::trials,
                logins::trials,
                plain::trials,
                sessions::trials,
                tools::trials,
                real::trials,
            ];
            let trials = trials.iter().flat_map(|trials| trials()).collect();
            libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
        }
    }
}

fn trial<F: Future<Output = ()>>(
    module: &str,
    name: &str,
    test: impl FnOnce() -> F + Send + 'static,
) -> Trial {
    Trial::test(format!("{}::{name}", module.trim_start_matches("agents::")), || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(test());
        Ok(())
    })
}
