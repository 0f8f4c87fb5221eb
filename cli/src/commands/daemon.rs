use clap::Subcommand;
use maverick_api::v1::{Error, GetDaemonResponse};
use maverick_api::{Endpoint, Result};

use crate::client::endpoint;
use crate::output::Output;
use crate::show::{count, local_time};

/// Start, stop or inspect the daemon
#[derive(Subcommand)]
pub(crate) enum Daemon {
    /// Start it, unless it is running
    Start,
    /// Checkpoint all work and end it. The work goes on at the next start
    Stop,
    /// Say whether it is running, without starting it
    Status,
    /// Print the end of its log
    Logs {
        /// How many lines
        #[arg(long, short = 'n', default_value_t = 100)]
        lines: usize,
    },
}

impl Daemon {
    pub(super) async fn run(self, out: Output) -> Result<()> {
        let endpoint = endpoint()?;
        match self {
            Self::Start => describe(out, &endpoint.connect().await?.daemon),
            Self::Status => match endpoint.connect_if_running().await? {
                Some(connection) => describe(out, &connection.daemon),
                None => {
                    return Err(Error::failed("The daemon is not running")
                        .hint("Any command starts it, and so does `maverick daemon start`"));
                }
            },
            Self::Stop => match endpoint.connect_if_running().await? {
                Some(connection) => {
                    endpoint.shut_down(&connection, false).await?;
                    out.note(match connection.daemon.jobs {
                        0 => "The daemon has stopped".to_owned(),
                        jobs => format!(
                            "The daemon has stopped, and resumes {} at its next start",
                            count(jobs, "job")
                        ),
                    });
                }
                None => out.note("The daemon is not running"),
            },
            Self::Logs { lines } => {
                out.data(&log_tail(&endpoint, lines)?, |lines| out.line(lines.join("\n")))
            }
        }
        Ok(())
    }
}

fn describe(out: Output, daemon: &GetDaemonResponse) {
    out.data(daemon, |daemon| {
        let since = local_time(&daemon.started_at, "%Y-%m-%d %H:%M");
        out.line(format!(
            "maverickd {} is running as pid {}, since {since}",
            daemon.version, daemon.pid
        ));
        out.line(format!("Socket: {}\nJobs:   {}", daemon.socket, daemon.jobs));
    });
    out.next("maverick status");
}

/// From the files, since the log matters most when the daemon does not start.
fn log_tail(endpoint: &Endpoint, lines: usize) -> Result<Vec<String>> {
    let Endpoint::Own { paths, .. } = endpoint else {
        return Err(
            Error::failed("The log is on the daemon's machine").hint("Run this command there")
        );
    };
    let entries = fs_err::read_dir(paths.logs()).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort();
    let mut tail = Vec::new();
    while tail.len() < lines
        && let Some(file) = files.pop()
    {
        let bytes = fs_err::read(file)?;
        tail.extend(
            String::from_utf8_lossy(&bytes)
                .lines()
                .rev()
                .take(lines - tail.len())
                .map(str::to_owned),
        );
    }
    tail.reverse();
    Ok(tail)
}
