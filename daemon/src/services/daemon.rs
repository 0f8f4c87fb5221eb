use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use maverick_api::v1::daemon_service_server::DaemonService;
use maverick_api::v1::{GetDaemonRequest, GetDaemonResponse, ShutdownRequest, ShutdownResponse};
use tonic::{Request, Response};

use super::{Api, Reply};

/// Which daemon this is.
pub(super) struct Identity {
    pub(super) user: String,
    socket: PathBuf,
    program: PathBuf,
    /// The program's file as it was at the start.
    build: Option<(u64, i64)>,
    started_at: Timestamp,
}

impl Identity {
    pub(super) fn new(socket: PathBuf, program: PathBuf) -> Self {
        let user = std::env::var("USER")
            .unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
        Self { user, socket, build: build(&program), program, started_at: Timestamp::now() }
    }
}

fn build(program: &Path) -> Option<(u64, i64)> {
    program.metadata().ok().map(|file| (file.ino(), file.mtime()))
}

#[tonic::async_trait]
impl DaemonService for Api {
    async fn get_daemon(&self, _: Request<GetDaemonRequest>) -> Reply<GetDaemonResponse> {
        let identity = &self.identity;
        Ok(Response::new(GetDaemonResponse {
            version: maverick_api::VERSION.to_owned(),
            pid: std::process::id(),
            home: self.engine.home().path().display().to_string(),
            socket: identity.socket.display().to_string(),
            started_at: identity.started_at.to_string(),
            jobs: self.engine.running_jobs() as u64,
            outdated: build(&identity.program) != identity.build,
        }))
    }

    async fn shutdown(&self, request: Request<ShutdownRequest>) -> Reply<ShutdownResponse> {
        let stopping = !request.get_ref().only_if_idle || self.engine.running_jobs() == 0;
        if stopping {
            self.stopping.cancel();
        }
        Ok(Response::new(ShutdownResponse { stopping }))
    }
}
