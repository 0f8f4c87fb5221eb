//! The Agent Client Protocol on a pair of pipes. No other module sees the protocol's crate.
//!
//! That crate's queues have no limit and its types take nothing unknown, so lines are read here
//! first, and answers are kept as plain JSON.

use std::path::Path;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::{ConnectionTo, Responder, schema};
use agent_client_protocol::{self as acp, Agent, Client, Lines, RawJsonRpcMessage, UntypedMessage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::task::AbortOnDropHandle;

use crate::inbox::{Pass, SERVER};
use crate::lines::{LineReader, MAX_LINE};
use crate::process::Ear;
use crate::transcript::Stream;

/// The most requests of the agent's that can wait for their answer to be written.
const MAX_OPEN: usize = 16;

pub(super) struct Wire {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    events: mpsc::UnboundedReceiver<(Event, Option<OwnedSemaphorePermit>)>,
    connection: AbortOnDropHandle<()>,
}

/// Each comes after all the updates that the agent wrote before it.
pub(super) enum Event {
    /// The `update` of a `session/update`.
    Update(Value),
    Permission(PermissionRequest),
    /// To the one request that is under way.
    Answer(Result<Value, Fault>),
    Closed,
}

pub(super) struct Fault {
    pub(super) code: i32,
    pub(super) message: String,
    pub(super) data: Value,
}

pub(super) struct PermissionRequest {
    pub(super) params: Value,
    responder: Responder,
}

pub(super) enum Request<'a> {
    Initialize,
    /// A new session, or else the one to load.
    Open {
        session: Option<&'a str>,
        cwd: &'a Path,
        server: Option<Server<'a>>,
        meta: &'a Value,
    },
    SetMode {
        session: &'a str,
        mode: &'a str,
    },
    SetOption {
        session: &'a str,
        option: &'a str,
        value: &'a str,
    },
    SetModel {
        session: &'a str,
        model: &'a str,
    },
    Prompt {
        session: &'a str,
        text: &'a str,
        meta: &'a Value,
    },
}

/// How a session reaches the inbox.
#[derive(Clone, Copy)]
pub(super) enum Server<'a> {
    Http(&'a Pass),
    Stdio(&'a Pass, &'a Path),
}

enum Outgoing {
    Request(UntypedMessage),
    Notification(UntypedMessage),
}

type Events = mpsc::UnboundedSender<(Event, Option<OwnedSemaphorePermit>)>;

impl Wire {
    pub(super) fn connect(stdin: ChildStdin, stdout: ChildStdout, ear: Ear) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let (outgoing, queue) = mpsc::unbounded_channel();
        let open = Arc::new(Semaphore::new(MAX_OPEN));
        let reader = Reader {
            lines: LineReader::new(stdout),
            events: sender.clone(),
            room: Arc::new(Semaphore::new(MAX_LINE)),
            open: open.clone(),
            ear,
        };
        let connection = tokio::spawn(async move {
            let incoming = futures::stream::unfold(reader, |mut reader| async {
                Some((Ok(reader.next_for_connection().await?), reader))
            });
            let lines = futures::sink::unfold((stdin, open), write_line);
            let _ = serve(Lines::new(lines, incoming), sender.clone(), queue).await;
            let _ = sender.send((Event::Closed, None));
        });
        Self { outgoing, events, connection: AbortOnDropHandle::new(connection) }
    }

    pub(super) fn ask(&self, request: Request<'_>) {
        let _ = self.outgoing.send(Outgoing::Request(request.encode()));
    }

    pub(super) fn cancel(&self, session: &str) {
        let cancel = message("session/cancel", schema::CancelNotification::new(session.to_owned()));
        let _ = self.outgoing.send(Outgoing::Notification(cancel));
    }

    /// It is cancel-safe.
    pub(super) async fn next(&mut self) -> Event {
        self.events.recv().await.map_or(Event::Closed, |(event, _room)| event)
    }

    /// Closes the agent's input.
    pub(super) fn hang_up(&mut self) {
        self.connection.abort();
    }
}

impl PermissionRequest {
    /// For this call alone, where the agent has such an option.
    pub(super) fn allow(self) {
        self.choose(&["allow_once", "allow_always"]);
    }

    pub(super) fn reject(self) {
        self.choose(&["reject_once", "reject_always"]);
    }

    pub(super) fn cancel(self) {
        self.choose(&[]);
    }

    fn choose(self, kinds: &[&str]) {
        let options = || self.params["options"].as_array().into_iter().flatten();
        let option = kinds.iter().find_map(|kind| options().find(|option| option["kind"] == *kind));
        let outcome = match option {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        let _ = self.responder.respond(json!({"outcome": outcome}));
    }
}

impl Request<'_> {
    fn encode(self) -> UntypedMessage {
        match self {
            Self::Initialize => {
                let client = schema::Implementation::new(SERVER, env!("CARGO_PKG_VERSION"));
                let request = schema::InitializeRequest::new(ProtocolVersion::V1);
                message("initialize", request.client_info(client))
            }
            Self::Open { session, cwd, server, meta } => {
                let servers: Vec<_> = server.into_iter().map(Server::encode).collect();
                let meta = meta.as_object().cloned();
                match session {
                    Some(session) => {
                        let request = schema::LoadSessionRequest::new(session.to_owned(), cwd);
                        message("session/load", request.mcp_servers(servers).meta(meta))
                    }
                    None => {
                        let request = schema::NewSessionRequest::new(cwd);
                        message("session/new", request.mcp_servers(servers).meta(meta))
                    }
                }
            }
            Self::SetMode { session, mode } => {
                let request =
                    schema::SetSessionModeRequest::new(session.to_owned(), mode.to_owned());
                message("session/set_mode", request)
            }
            Self::SetOption { session, option, value } => {
                let request = json!({"sessionId": session, "configId": option, "value": value});
                message("session/set_config_option", request)
            }
            Self::SetModel { session, model } => {
                message("session/set_model", json!({"sessionId": session, "modelId": model}))
            }
            Self::Prompt { session, text, meta } => {
                let request = schema::PromptRequest::new(session.to_owned(), vec![text.into()]);
                let meta = serde_json::Map::from_iter([(SERVER.to_owned(), meta.clone())]);
                message("session/prompt", request.meta(meta))
            }
        }
    }
}

impl Server<'_> {
    fn encode(self) -> schema::McpServer {
        match self {
            Self::Http(pass) => {
                let bearer =
                    schema::HttpHeader::new("Authorization", format!("Bearer {}", pass.token));
                schema::McpServer::Http(
                    schema::McpServerHttp::new(SERVER, &pass.url).headers(vec![bearer]),
                )
            }
            Self::Stdio(pass, bridge) => {
                let server =
                    schema::McpServerStdio::new(SERVER, bridge).args(vec!["serve-inbox".into()]);
                schema::McpServer::Stdio(server.env(vec![
                    schema::EnvVariable::new("MAVERICK_INBOX", pass.stream.to_string()),
                    schema::EnvVariable::new("MAVERICK_INBOX_TOKEN", &pass.token),
                ]))
            }
        }
    }
}

/// Only a path that is not UTF-8 fails to serialize, and the agent then refuses the request.
fn message(method: &str, params: impl Serialize) -> UntypedMessage {
    UntypedMessage {
        method: method.to_owned(),
        params: serde_json::to_value(params).unwrap_or_default(),
    }
}

/// Handlers hold the connection's one loop, so they only pass things on.
async fn serve(
    transport: impl acp::ConnectTo<Client> + 'static,
    events: Events,
    mut queue: mpsc::UnboundedReceiver<Outgoing>,
) -> acp::Result<()> {
    let requests = events.clone();
    let on_request = async move |request: UntypedMessage, responder: Responder, _| {
        if request.method != "session/request_permission" {
            return responder.respond_with_error(acp::Error::method_not_found());
        }
        let request = PermissionRequest { params: request.params, responder };
        let _ = requests.send((Event::Permission(request), None));
        Ok(())
    };
    let send_all = async |connection: ConnectionTo<Agent>| {
        loop {
            let next = tokio::select! {
                next = queue.recv() => next,
                () = connection.incoming_closed() => None,
            };
            match next {
                Some(Outgoing::Request(request)) => {
                    let events = events.clone();
                    connection.prepare_request(request).on_receiving_result(
                        async move |answer| {
                            let _ = events.send((answered(answer), None));
                            Ok(())
                        },
                    )?;
                }
                Some(Outgoing::Notification(notification)) => {
                    connection.send_notification(notification)?;
                }
                None => return Ok(()),
            }
        }
    };
    let client = Client.v1().on_receive_request(on_request, acp::on_receive_request!());
    client.connect_with(transport, send_all).await
}

fn answered(answer: acp::Result<Value>) -> Event {
    match answer {
        Err(error) if acp::is_incoming_transport_closed(&error) => Event::Closed,
        Err(error) if acp::is_connection_terminated(&error) => Event::Closed,
        answer => Event::Answer(answer.map_err(|error| Fault {
            code: error.code.into(),
            message: error.message,
            data: error.data.unwrap_or_default(),
        })),
    }
}

type Writer = (ChildStdin, Arc<Semaphore>);

async fn write_line((mut stdin, open): Writer, mut line: String) -> std::io::Result<Writer> {
    #[derive(Deserialize)]
    struct Head {
        method: Option<serde::de::IgnoredAny>,
    }
    let is_answer = serde_json::from_str(&line).is_ok_and(|head: Head| head.method.is_none());
    line.push('\n');
    // An agent that has died shows it by closing its output, after all that it wrote.
    let _ = stdin.write_all(line.as_bytes()).await;
    open.add_permits(is_answer.into());
    Ok((stdin, open))
}

struct Reader {
    lines: LineReader<ChildStdout>,
    events: Events,
    /// The bytes that waiting updates may still take.
    room: Arc<Semaphore>,
    open: Arc<Semaphore>,
    ear: Ear,
}

impl Reader {
    /// The next request or answer. Updates go straight to the run, and the rest to the transcript.
    async fn next_for_connection(&mut self) -> Option<String> {
        loop {
            let line = self.lines.next().await?;
            self.ear.stir();
            tokio::task::coop::consume_budget().await;
            let Ok(Value::Object(mut message)) = serde_json::from_str(&line) else {
                self.ear.hear(Stream::Stdout, &line);
                continue;
            };
            message.insert("jsonrpc".into(), json!("2.0"));
            let mut message = Value::Object(message);
            match (message["method"].as_str(), message["id"].is_null()) {
                (Some("session/update"), true) => {
                    let size = line.len().clamp(1024, MAX_LINE).try_into().ok()?;
                    let room = self.room.clone().acquire_many_owned(size).await.ok();
                    let update = message.pointer_mut("/params/update").map(Value::take);
                    let _ = self.events.send((Event::Update(update.unwrap_or_default()), room));
                }
                (Some(_), true) => {}
                (method, false) if RawJsonRpcMessage::deserialize(&message).is_ok() => {
                    if method.is_some() {
                        self.open.acquire().await.ok()?.forget();
                    }
                    // Lets the connection take each message before the next is read.
                    tokio::task::yield_now().await;
                    return Some(message.to_string());
                }
                _ => self.ear.hear(Stream::Stdout, &line),
            }
        }
    }
}
