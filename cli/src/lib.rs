//! The `maverick` command: a thin client of the daemon's gRPC API.

mod ask;
mod client;
mod commands;
mod follow;
mod interrupt;
mod output;
mod show;

use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use maverick_api::v1::{Error, ErrorKind};

use crate::commands::Command;
use crate::output::Output;

/// Takes a PRD to reviewed commits by running coding agents in parallel
#[derive(Parser)]
#[command(name = "maverick", version, max_term_width = 100)]
#[command(
    after_help = "New here? Run `maverick demo`, then `maverick takeoff PRD` in your repository."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
struct Global {
    /// A project's folder or name, instead of the current folder
    #[arg(long, short = 'C', global = true, env = "MAVERICK_PROJECT", hide_env_values = true)]
    project: Option<String>,
    /// How to print data
    #[arg(long, global = true, default_value = "text")]
    format: Format,
    /// The same as `--format json`
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    let output = Output::new(global.json || global.format == Format::Json);
    match command.run(global.project, output) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output.error(&error);
            ExitCode::from(exit_code(&error))
        }
    }
}

fn exit_code(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Failed | ErrorKind::NotFound | ErrorKind::Unspecified => 1,
        ErrorKind::Usage => 2,
        ErrorKind::Waiting => 3,
        ErrorKind::Refused | ErrorKind::NeedsConsent => 4,
        ErrorKind::Interrupted => 130,
    }
}
