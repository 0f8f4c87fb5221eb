//! `maverickd`: start-up and the gRPC services.

mod listen;
mod logging;
mod peers;
mod pin;
mod server;
mod services;
mod wire;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use maverick_api::{Paths, Startup, v1};

/// The argument that turns this program into the sandbox's warden.
const WARDEN: &str = "warden";

/// Maverick's daemon. Any `maverick` command starts it when needed
#[derive(Parser)]
#[command(name = "maverickd", version)]
struct Args {
    /// The folder for the database, the socket, logs and workspaces
    #[arg(long, env = "MAVERICK_HOME", value_name = "FOLDER")]
    home: Option<PathBuf>,
    /// Leave the terminal, and tell the starting client on stdout whether the daemon listens
    #[arg(long, hide = true)]
    detach: bool,
    /// Succeed if a daemon already runs, so that a service manager does not keep trying
    #[arg(long)]
    service: bool,
}

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == WARDEN) {
        return maverick_sandbox::warden_main(std::env::args_os().skip(2));
    }
    let args = Args::parse();
    let Err(error) = run(&args) else { return ExitCode::SUCCESS };
    if args.detach {
        tell_starter(&Err(error));
    } else {
        let causes: String =
            error.causes.iter().map(|cause| format!("\n  Caused by: {cause}")).collect();
        let hint =
            if error.hint.is_empty() { String::new() } else { format!("\n\nhint: {}", error.hint) };
        writeln!(std::io::stderr(), "error: {}{causes}{hint}", error.message).ok();
    }
    ExitCode::FAILURE
}

fn run(args: &Args) -> Result<(), v1::Error> {
    if args.detach {
        rustix::process::setsid().ok();
    }
    let paths = Paths::create(args.home.clone())?;
    let ready = || {
        if args.detach {
            tell_starter(&Ok(()));
        }
    };
    let Some(lock) = listen::become_the_daemon(&paths)? else {
        ready();
        let running =
            v1::Error::failed(format!("A daemon already runs in `{}`", paths.home().display()));
        return if args.detach || args.service {
            Ok(())
        } else {
            Err(running.hint("End it with `maverick daemon stop`"))
        };
    };
    logging::start(&paths, !args.detach)?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(8 << 20)
        .build()?;
    let served = runtime.block_on(server::serve(&paths, &lock, ready));
    runtime.shutdown_background();
    served.inspect_err(|error| tracing::error!(error.message, ?error.causes, "cannot serve"))
}

fn tell_starter(startup: &Startup) {
    writeln!(std::io::stdout(), "{}", serde_json::json!(startup)).ok();
}
