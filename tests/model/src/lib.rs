//! A scripted model on loopback, for tests that drive real agents.
//!
//! ```text
//! let model = Model::start(|prompt| match prompt.contains("submit_implementation") {
//!     true => vec![
//!         Step::write("a.txt", "hello\n"),
//!         Step::call("submit_implementation", json!({"summary": "Done"})),
//!     ],
//!     false => vec![],
//! });
//! let env = Agent::Claude.connect(&model, scratch_home);
//! ```
//!
//! The model keeps no place in a script. It reads that from the history in each request, so any
//! number of agents can use it at once, be killed, and load their sessions again.

mod agent;
mod answer;
mod history;
mod login;
mod plant;
mod step;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::oneshot;

pub use crate::agent::{Agent, KEY, assert_only_loopback};
use crate::history::Entry;
pub use crate::login::{FileLogin, RENEWED};
pub use crate::plant::{Plant, plant_approvals};
use crate::step::Move;
pub use crate::step::Step;

/// What each answer claims to have used. The cached tokens are not among the input tokens.
pub const INPUT_TOKENS: u64 = 800;
pub const CACHED_TOKENS: u64 = 200;
pub const OUTPUT_TOKENS: u64 = 50;

/// Serves on a thread of its own until it is dropped.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

/// A request that a script answered.
#[derive(Clone, Debug)]
pub struct Request {
    pub agent: Agent,
    pub model: String,
    /// The key or token that it came with.
    pub credential: String,
    /// The prompt that chose the script.
    pub prompt: String,
    /// What each tool call in the conversation so far has returned.
    pub results: Vec<String>,
    pub body: Value,
}

type Script = dyn Fn(&str) -> Vec<Step> + Send + Sync;

struct Shared {
    script: Box<Script>,
    requests: Mutex<Vec<Request>>,
}

impl Model {
    /// On each request, `script` is asked about the conversation's prompts, newest first, until
    /// it gives steps for one. So give none for a prompt that you do not know, such as a reminder:
    /// the earlier script then goes on. When the steps run out, the model ends the turn.
    pub fn start(script: impl Fn(&str) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        listener.set_nonblocking(true).expect("a socket that does not block");
        let address = listener.local_addr().expect("the port");
        let shared = Arc::new(Shared { script: Box::new(script), requests: Mutex::default() });
        let app = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable());
        let app = app.with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime").block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a listener");
                tokio::spawn(axum::serve(listener, app).into_future());
                let _ = stopped.await;
            });
        });
        Self { address, shared, _stop: stop }
    }

    /// The base URL for an agent.
    pub fn url(&self, agent: Agent) -> String {
        format!("http://{}/{}", self.address, agent.provider())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().expect("no script panicked").clone()
    }
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let path = uri.path();
    let agent =
        Agent::ALL.into_iter().find(|agent| path.split('/').nth(1) == Some(agent.provider()));
    let (Some(agent), Ok(body)) = (agent, serde_json::from_slice::<Value>(&body)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if path.ends_with("count_tokens") || path.ends_with(":countTokens") {
        let count = json!({"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS});
        return axum::Json(count).into_response();
    }
    if !["/messages", "/responses", "/completions", "Content"].iter().any(|end| path.ends_with(end))
    {
        return StatusCode::NOT_FOUND.into_response();
    }
    let streams = body["stream"] == true || path.contains(":stream");
    let next = side_answer(&body).unwrap_or_else(|| shared.next_move(agent, path, &headers, &body));
    answer::respond(agent, next, &body, streams).await
}

/// Agents also ask their model for titles, and for the model to route a prompt to.
fn side_answer(body: &Value) -> Option<Move> {
    let text = body.to_string();
    let has_tools = body["tools"].get(0).is_some() || text.contains("\"additional_tools\"");
    let answer = if text.contains("codex_output_schema") {
        json!({"title": "A title"})
    } else if has_tools {
        return None;
    } else if text.contains("complexity_score") {
        json!({"complexity_reasoning": "Scripted", "complexity_score": 90})
    } else {
        json!({"title": "A title"})
    };
    Some(Move::Say(answer.to_string()))
}

impl Shared {
    fn next_move(&self, agent: Agent, path: &str, headers: &HeaderMap, body: &Value) -> Move {
        let history = history::read(body);
        let chosen = history.iter().enumerate().rev().find_map(|(at, entry)| {
            let Entry::Prompt(prompt) = entry else { return None };
            Some((at, prompt, (self.script)(prompt))).filter(|(.., steps)| !steps.is_empty())
        });
        let Some((at, prompt, steps)) = chosen else { return Move::Say("No script fits.".into()) };

        let credential = ["x-api-key", "x-goog-api-key", "authorization"]
            .iter()
            .find_map(|name| headers.get(*name)?.to_str().ok());
        let in_path = path.rsplit('/').next().and_then(|last| last.split(':').next());
        let results = history.iter().filter_map(|entry| match entry {
            Entry::Result(text) => Some(text.clone()),
            _ => None,
        });
        self.requests.lock().expect("no script panicked").push(Request {
            agent,
            model: body["model"].as_str().or(in_path).unwrap_or_default().to_owned(),
            credential: credential.unwrap_or_default().trim_start_matches("Bearer ").to_owned(),
            prompt: prompt.clone(),
            results: results.collect(),
            body: body.clone(),
        });

        let made = history[at..].iter().filter(|entry| matches!(entry, Entry::Move)).count();
        let mut moves = steps.iter().flat_map(|step| step.moves(agent, body));
        moves.nth(made).unwrap_or_else(|| Move::Say("Done.".into()))
    }
}
