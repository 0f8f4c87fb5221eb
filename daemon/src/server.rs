//! Serving `maverick.v1` until told to stop.

use std::time::Duration;

use maverick_api::v1::{self, Error};
use maverick_api::{MAX_REQUEST, Paths, Result};
use maverick_core::Environment;
use maverick_engine::{Engine, Home, Programs};
use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::InterceptorLayer;
use tonic::transport::Server;
use tower_http::trace::TraceLayer;

use crate::listen::{self, DaemonLock};
use crate::pin::pin;
use crate::services::Api;
use crate::wire::ToWire;
use crate::{WARDEN, peers};

/// How long clients get to read their last answers.
const FAREWELL: Duration = Duration::from_millis(500);

pub(crate) async fn serve(paths: &Paths, lock: &DaemonLock, ready: impl FnOnce()) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = listen::bind(paths, lock)?;
    let program = std::env::current_exe()?;
    let programs = Programs {
        cli: program.with_file_name("maverick"),
        warden: vec![pin(&program, paths, lock).into(), WARDEN.into()],
    };
    let engine = start_engine(paths, programs).await.map_err(ToWire::to_wire)?;
    let api = Api::new(engine.clone(), paths.socket(), program);

    let (_, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(v1::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let failed = |error: &dyn std::error::Error| Error::failed("Cannot serve gRPC").cause(error);
    let trace =
        TraceLayer::new_for_grpc().make_span_with(|request: &tonic::codegen::http::Request<_>| {
            tracing::info_span!("call", method = request.uri().path())
        });
    let server = Server::builder()
        .layer(tower::ServiceBuilder::new().layer(trace).layer(InterceptorLayer::new(peers::check)))
        .add_service(health)
        .add_service(reflection().build_v1().map_err(|error| failed(&error))?)
        .add_service(reflection().build_v1alpha().map_err(|error| failed(&error))?)
        .add_service(v1::agent_service_server::AgentServiceServer::new(api.clone()))
        .add_service(
            v1::bead_service_server::BeadServiceServer::new(api.clone())
                .max_decoding_message_size(MAX_REQUEST),
        )
        .add_service(v1::daemon_service_server::DaemonServiceServer::new(api.clone()))
        .add_service(v1::inbox_service_server::InboxServiceServer::new(api.clone()))
        .add_service(v1::project_service_server::ProjectServiceServer::new(api.clone()))
        .add_service(v1::work_service_server::WorkServiceServer::new(api.clone()))
        .serve_with_incoming_shutdown(UnixListenerStream::new(listener), api.stopping.cancelled());
    tracing::info!(version = maverick_api::VERSION, socket = %paths.socket().display(), "listening");
    ready();

    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = api.stopping.cancelled() => {}
        }
        api.stopping.cancel();
        fs_err::remove_file(paths.socket()).ok();
        tokio::time::sleep(FAREWELL).await;
    };
    let served = tokio::select! {
        biased;
        () = stop => Ok(()),
        served = server => served.map_err(|error| failed(&error)),
    };
    engine.shut_down().await;
    tracing::info!("stopped");
    served
}

async fn start_engine(paths: &Paths, programs: Programs) -> maverick_core::Result<Engine> {
    maverick_sandbox::adopt_orphans()?;
    let variables = std::env::vars_os();
    let env: Environment = variables
        .filter_map(|(n, v)| Some((n.into_string().ok()?, v.into_string().ok()?)))
        .collect();
    Engine::start(Home::new(paths.home())?, programs, env).await
}
