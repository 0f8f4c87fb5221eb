//! Reaching the daemon: connect; failing that, lock and connect again; only then start one.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use tonic::transport::Channel;

use crate::v1::daemon_service_client::DaemonServiceClient;
use crate::v1::{Error, GetDaemonRequest, GetDaemonResponse, ShutdownRequest};
use crate::{Paths, Result};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The one line that `maverickd --detach` prints, as JSON: that it listens, or why not.
pub type Startup = Result<()>;

#[derive(Clone, Debug)]
pub enum Endpoint {
    /// This user's daemon, which `program` starts when needed.
    Own { paths: Paths, program: PathBuf },
    /// Another daemon's socket, perhaps forwarded from another machine.
    Socket(PathBuf),
}

#[derive(Clone)]
pub struct Connection {
    pub channel: Channel,
    pub daemon: GetDaemonResponse,
    _socket_folder: Arc<Option<std::fs::File>>,
}

impl Endpoint {
    /// Starts the daemon if need be, and replaces one of another version if it is idle.
    pub async fn connect(&self) -> Result<Connection> {
        let running = self.connect_if_running().await?;
        let (paths, program) = match (self, running) {
            (Self::Own { .. }, Some(connection)) if connection.is_current() => {
                return Ok(connection);
            }
            (Self::Own { paths, program }, _) => (paths, program),
            (Self::Socket(_), Some(connection)) => return Ok(connection),
            (Self::Socket(socket), None) => {
                return Err(Error::failed(format!("No daemon answers at `{}`", socket.display()))
                    .hint("Check the forwarding, or unset `MAVERICK_SOCKET` to use a daemon of your own"));
            }
        };
        let turn = paths.start_lock()?;
        turn.lock()?;
        if let Some(connection) = self.connect_if_running().await?
            && (connection.is_current() || !self.shut_down(&connection, true).await?)
        {
            return Ok(connection);
        }
        start(paths, program)?;
        self.connect_if_running().await?.ok_or_else(|| {
            Error::failed("The daemon ended as soon as it had started")
                .hint("See `maverick daemon logs`")
        })
    }

    pub async fn connect_if_running(&self) -> Result<Option<Connection>> {
        let socket = match self {
            Self::Own { paths, .. } => paths.socket(),
            Self::Socket(socket) => std::path::absolute(socket)?,
        };
        let (path, folder) = Paths::within_reach(&socket)?;
        let endpoint =
            tonic::transport::Endpoint::from_shared(format!("unix://{}", path.display()));
        let endpoint =
            endpoint.map_err(|error| Error::failed("Cannot use the socket's path").cause(error))?;
        let Ok(channel) = endpoint.connect().await else { return Ok(None) };
        match DaemonServiceClient::new(channel.clone()).get_daemon(GetDaemonRequest {}).await {
            Ok(daemon) => Ok(Some(Connection {
                channel,
                daemon: daemon.into_inner(),
                _socket_folder: Arc::new(folder),
            })),
            // Unless the daemon itself refuses, it was on its way out.
            Err(status) => Error::sent_with(&status).map_or(Ok(None), Err),
        }
    }

    /// Says whether the daemon agreed. For our own, returns once it has gone.
    pub async fn shut_down(&self, connection: &Connection, only_if_idle: bool) -> Result<bool> {
        let mut client = DaemonServiceClient::new(connection.channel.clone());
        let stopping =
            client.shutdown(ShutdownRequest { only_if_idle }).await?.into_inner().stopping;
        if let (true, Self::Own { paths, .. }) = (stopping, self) {
            let lock = paths.daemon_lock()?;
            tokio::task::spawn_blocking(move || lock.lock_shared())
                .await
                .map_err(std::io::Error::other)??;
        }
        Ok(stopping)
    }
}

impl Connection {
    /// Whether the daemon is of this client's version, and still the one on disk.
    pub fn is_current(&self) -> bool {
        self.daemon.version == VERSION && !self.daemon.outdated
    }
}

fn start(paths: &Paths, program: &Path) -> Result<()> {
    let mut command = Command::new(program);
    command.arg("--detach").env("MAVERICK_HOME", paths.home()).current_dir("/");
    let mut daemon =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(
            |error| {
                Error::failed(format!("Cannot start `{}`", program.display()))
                    .cause(error)
                    .hint("Install `maverickd` beside `maverick`")
            },
        )?;
    let line = daemon
        .stdout
        .take()
        .and_then(|stdout| BufReader::new(stdout).lines().next())
        .transpose()?;
    // Reaps the daemon, should this client outlive it.
    std::thread::spawn(move || daemon.wait());
    serde_json::from_str::<Startup>(&line.unwrap_or_default()).unwrap_or_else(|_| {
        Err(Error::failed("The daemon did not start").hint("Run `maverickd` to see why"))
    })
}
