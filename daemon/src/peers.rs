//! Who may call: this user, but no process that the daemon started.

use maverick_api::v1::{Error, ErrorKind};
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Status};

pub(crate) fn check(request: Request<()>) -> Result<Request<()>, Status> {
    let peer = request.extensions().get::<UdsConnectInfo>().and_then(|info| info.peer_cred);
    let refusal = match peer {
        Some(peer) if peer.uid() == rustix::process::geteuid().as_raw() => match peer.pid() {
            // Its process is outside our pid namespace, so it is none of ours.
            Some(0) => return Ok(request),
            Some(pid) if !maverick_sandbox::is_descendant(pid) => return Ok(request),
            _ => Error::new(ErrorKind::Refused, "Agents, gates and hooks cannot call the daemon")
                .hint("Only a person decides: run the command in your own terminal"),
        },
        _ => Error::new(ErrorKind::Refused, "This daemon belongs to another user")
            .hint("Unset `MAVERICK_HOME` and `MAVERICK_SOCKET` to use your own"),
    };
    tracing::warn!(?peer, "refused a caller");
    Err(refusal.into())
}
