//! The ACP side: sessions, prompts and cancellation.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, ContentBlock, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, LoadSessionResponse, McpCapabilities, McpServer,
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, SessionId, StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, ConnectTo, Error, Result, on_receive_notification, on_receive_request,
};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::mcp::Mcp;
use crate::script::{Cue, Script, Transport};
use crate::turn::{Ending, Memory, Turn};

/// Serves one client. Returns the code of an `exit` step, if one played.
pub(crate) async fn run(script: Script, client: impl ConnectTo<Agent>) -> Result<Option<i32>> {
    let capabilities = AgentCapabilities::new()
        .load_session(script.load_session)
        .mcp_capabilities(McpCapabilities::new().http(script.transport == Transport::Http));
    let (exit, mut exited) = mpsc::channel(1);
    let state = Mutex::new(State { script, sessions: HashMap::new(), turns: 0, exit });
    Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| {
                let info = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
                let response = InitializeResponse::new(ProtocolVersion::V1).agent_info(info);
                responder.respond(response.agent_capabilities(capabilities.clone()))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, _| {
                let mut state = state.lock().await;
                let id = format!("replay-{}-{}", std::process::id(), state.sessions.len() + 1);
                state.open(id.clone().into(), request.cwd, request.mcp_servers);
                responder.respond(NewSessionResponse::new(id))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, _| {
                let mut state = state.lock().await;
                if !state.script.load_session {
                    return responder.respond_with_error(Error::method_not_found());
                }
                state.open(request.session_id, request.cwd, request.mcp_servers);
                responder.respond(LoadSessionResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, client| {
                state.lock().await.prompt(request, responder, client)
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notification: CancelNotification, _| {
                if let Some(session) = state.lock().await.sessions.get_mut(&notification.session_id)
                {
                    session.playing = None;
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(client, async |client| {
            tokio::select! {
                () = client.incoming_closed() => Ok(None),
                code = exited.recv() => Ok(code),
            }
        })
        .await
}

struct State {
    script: Script,
    sessions: HashMap<SessionId, Session>,
    turns: u64,
    exit: mpsc::Sender<i32>,
}

struct Session {
    cwd: PathBuf,
    memory: Arc<Mutex<Memory>>,
    /// Dropping it cancels the turn.
    playing: Option<oneshot::Sender<()>>,
}

impl State {
    fn open(&mut self, id: SessionId, cwd: PathBuf, servers: Vec<McpServer>) {
        let memory = Memory::new(Mcp::new(self.script.transport, servers, cwd.clone()));
        self.sessions.insert(id, Session { cwd, memory: Arc::new(memory.into()), playing: None });
    }

    /// Starts a turn and returns at once, since a handler holds up the whole connection.
    fn prompt(
        &mut self,
        request: PromptRequest,
        responder: Responder<PromptResponse>,
        client: ConnectionTo<Client>,
    ) -> Result<()> {
        let Some(session) = self.sessions.get_mut(&request.session_id) else {
            let problem = format!("There is no session `{}`", request.session_id);
            return responder.respond_with_error(Error::invalid_params().data(problem));
        };
        self.turns += 1;
        let meta = request.meta.as_ref().and_then(|meta| meta.get("maverick")?.as_object());
        let texts = request.prompt.iter().filter_map(|block| match block {
            ContentBlock::Text(block) => Some(block.text.as_str()),
            _ => None,
        });
        let cue = Cue {
            meta: meta.cloned().unwrap_or_default(),
            prompt: texts.collect::<Vec<_>>().join("\n"),
            cwd: session.cwd.clone(),
            turn: self.turns,
        };
        let steps = self.script.steps(&cue);
        let (playing, cancelled) = oneshot::channel();
        session.playing = Some(playing);
        let (memory, exit) = (session.memory.clone(), self.exit.clone());
        client.clone().spawn(async move {
            let mut memory = memory.lock().await;
            let mut turn = Turn::new(client, request.session_id, cue, &mut memory);
            let ending = tokio::select! {
                biased;
                _ = cancelled => Ok(Ending::Stop(StopReason::Cancelled)),
                ending = async { turn.play(steps?).await } => ending,
            };
            match ending {
                Ok(Ending::Stop(reason)) => {
                    responder.respond(PromptResponse::new(reason).usage(turn.usage))
                }
                Ok(Ending::Fail(error)) => responder.respond_with_error(error),
                Ok(Ending::Exit(code)) => {
                    exit.send(code).await.map_err(Error::into_internal_error)?;
                    std::future::pending().await
                }
                Err(error) => {
                    responder.respond_with_error(Error::internal_error().data(error.to_string()))
                }
            }
        })
    }
}
