//! The MCP server through which agents report. A token opens one run's tools and no other's.

mod change;
mod desk;
mod read;
mod tool;

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::serve::{Listener, ListenerExt};
use maverick_core::{Context, Result, lock, text};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::change::{change_tools, folder_tool};
pub(crate) use self::desk::Desk;
pub(crate) use self::read::read_tools;
pub(crate) use self::tool::Spec;
pub use self::tool::{Submit, Tool};
use crate::lines::MAX_LINE;

pub(crate) const SERVER: &str = "maverick";

/// Serves every run of the daemon on loopback, until it is dropped.
pub struct Inbox {
    http: SocketAddr,
    stream: SocketAddr,
    desks: Desks,
    _servers: AbortOnDropHandle<()>,
}

/// By the digest of their token, so that the time a lookup takes tells nothing about it.
type Desks = Arc<Mutex<HashMap<String, Arc<Desk>>>>;

/// A run's way in. Dropping it revokes the token.
pub(crate) struct Pass {
    pub(crate) token: String,
    pub(crate) url: String,
    /// Where the bridge connects.
    pub(crate) stream: SocketAddr,
    desk: Arc<Desk>,
    desks: Desks,
}

impl Inbox {
    pub async fn start() -> Result<Self> {
        let listen = async || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
            listener.context(|| "The agents' inbox cannot listen on loopback")
        };
        let (for_http, for_streams) = (listen().await?, listen().await?);
        let (http, stream) = (for_http.local_addr()?, for_streams.local_addr()?);
        let desks = Desks::default();
        let app = axum::Router::new().route("/mcp", axum::routing::any(answer));
        let web = axum::serve(for_http.tap_io(no_delay), app.with_state(desks.clone()));
        let streams = accept(for_streams, desks.clone());
        let servers = tokio::spawn(async {
            let _ = tokio::join!(web.into_future(), streams);
        });
        Ok(Self { http, stream, desks, _servers: AbortOnDropHandle::new(servers) })
    }

    pub(crate) fn admit(&self, desk: Arc<Desk>) -> Pass {
        let token = uuid::Uuid::new_v4().simple().to_string();
        lock(&self.desks).insert(text::digest(&token), desk.clone());
        let url = format!("http://{}/mcp", self.http);
        Pass { token, url, stream: self.stream, desk, desks: self.desks.clone() }
    }
}

impl Pass {
    /// Revokes the token, and returns once no tool is at work any more.
    pub(crate) async fn close(self) {
        self.revoke();
        self.desk.calls.close();
        self.desk.calls.wait().await;
    }

    pub(crate) fn revoke(&self) {
        lock(&self.desks).remove(&text::digest(&self.token));
        self.desk.closed.cancel();
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.revoke();
    }
}

fn find(desks: &Desks, token: &str) -> Option<Arc<Desk>> {
    lock(desks).get(&text::digest(token.trim())).cloned()
}

fn no_delay(stream: &mut TcpStream) {
    let _ = stream.set_nodelay(true);
}

async fn answer(State(desks): State<Desks>, mut request: Request) -> Response {
    let headers = request.headers_mut();
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let Some(desk) = bearer.and_then(|value| find(&desks, value.strip_prefix("Bearer ")?)) else {
        return (StatusCode::UNAUTHORIZED, "The token is not that of a live run").into_response();
    };
    // Every exchange is plain JSON, so a script need not say so.
    let both = HeaderValue::from_static("application/json, text/event-stream");
    headers.insert(header::ACCEPT, both);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_sse_keep_alive(None)
        .with_max_request_body_bytes(MAX_LINE)
        .enforce_origin_validation();
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(desk.clone()), sessions, config);
    service.handle(request).await.into_response()
}

async fn accept(mut listener: TcpListener, desks: Desks) {
    loop {
        let (mut stream, _) = Listener::accept(&mut listener).await;
        no_delay(&mut stream);
        tokio::spawn(serve_stream(stream, desks.clone()));
    }
}

/// The bridge sends the token on a line of its own, and then MCP as it would on stdio.
async fn serve_stream(stream: TcpStream, desks: Desks) -> Option<()> {
    let (input, output) = stream.into_split();
    let (mut input, mut token) = (BufReader::new(input), String::new());
    let mut first_line = (&mut input).take(128);
    let greeting = tokio::time::timeout(Duration::from_secs(10), first_line.read_line(&mut token));
    greeting.await.ok()?.ok()?;
    let desk = find(&desks, &token)?;
    let closed = desk.closed.child_token();
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_LINE);
    let server = rmcp::service::serve_directly_with_ct(desk, transport, None, closed);
    server.waiting().await.ok().map(drop)
}
