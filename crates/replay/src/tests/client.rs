//! A small ACP client that sees the agent's very lines, and an MCP server for it to offer.

use std::path::Path;
use std::sync::Arc;

use agent_client_protocol::ByteStreams;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::agent;
use crate::script::Script;

pub(super) struct Client {
    pub folder: TempDir,
    pub capabilities: Value,
    pub session: Value,
    /// The kind of option that permission requests are answered with.
    pub grants: &'static str,
    /// The calls that the agent asked about, and its updates.
    pub asked: Vec<Value>,
    pub updates: Vec<Value>,
    input: DuplexStream,
    output: Lines<BufReader<DuplexStream>>,
    agent: JoinHandle<agent_client_protocol::Result<Option<i32>>>,
}

pub(super) fn load(folder: &Path, script: &Value) -> std::io::Result<Script> {
    std::fs::write(folder.join("script.json"), script.to_string())?;
    Script::load(&folder.join("script.json"))
}

impl Client {
    pub(super) async fn start(script: Value, servers: Value) -> Self {
        let folder = TempDir::new().unwrap();
        let script = load(folder.path(), &script).unwrap();
        let ((input, theirs), (ours, output)) = (tokio::io::duplex(4096), tokio::io::duplex(4096));
        let agent = agent::run(script, ByteStreams::new(ours.compat_write(), theirs.compat()));
        let mut client = Self {
            folder,
            capabilities: Value::Null,
            session: Value::Null,
            grants: "allow_once",
            asked: Vec::new(),
            updates: Vec::new(),
            input,
            output: BufReader::new(output).lines(),
            agent: tokio::spawn(agent),
        };
        let reply = client.request("initialize", json!({"protocolVersion": 1})).await;
        client.capabilities = reply["result"]["agentCapabilities"].clone();
        let params = json!({"cwd": client.folder.path(), "mcpServers": servers});
        client.session = client.request("session/new", params).await["result"]["sessionId"].clone();
        client
    }

    /// An agent whose only scene is `steps`.
    pub(super) async fn playing(steps: Value) -> Self {
        Self::start(json!({"scenes": [{"steps": steps}]}), json!([])).await
    }

    pub(super) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params})).await;
        self.reply().await
    }

    pub(super) async fn begin(&mut self, text: &str, meta: Value) {
        let prompt = json!([{"type": "text", "text": text}]);
        let params =
            json!({"sessionId": self.session, "prompt": prompt, "_meta": {"maverick": meta}});
        self.send(json!({"id": 1, "method": "session/prompt", "params": params})).await;
    }

    /// Plays a turn to its end, and returns what the agent said.
    pub(super) async fn prompt(&mut self, text: &str, meta: Value) -> String {
        self.updates.clear();
        self.begin(text, meta).await;
        let reply = self.reply().await;
        assert_eq!(reply["result"]["stopReason"], "end_turn", "{reply}");
        self.said()
    }

    pub(super) async fn cancel(&mut self) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}})).await;
    }

    /// The reply to the request under way, or `null` if the agent hangs up first.
    pub(super) async fn reply(&mut self) -> Value {
        loop {
            let message = self.next().await;
            if message.get("method").is_none() {
                return message;
            }
        }
    }

    pub(super) async fn next(&mut self) -> Value {
        let Some(line) = self.output.next_line().await.unwrap() else { return Value::Null };
        let message: Value = serde_json::from_str(&line).unwrap();
        let params = &message["params"];
        if message["method"] == "session/update" {
            self.updates.push(params["update"].clone());
        } else if message["method"] == "session/request_permission" {
            self.asked.push(params["toolCall"].clone());
            let mut options = params["options"].as_array().unwrap().iter();
            let option = options.find(|option| option["kind"] == self.grants).unwrap();
            let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
            self.send(json!({"id": message["id"], "result": {"outcome": outcome}})).await;
        }
        message
    }

    pub(super) fn said(&self) -> String {
        self.updates.iter().filter_map(|update| update["content"]["text"].as_str()).collect()
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.folder.path().join(path)).ok()
    }

    /// Hangs up, and returns the code that the agent exits with.
    pub(super) async fn end(self) -> Option<i32> {
        drop(self.input);
        self.agent.await.unwrap().unwrap()
    }

    async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.input.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }
}

/// Serves tools that answer with their name and arguments, to those who bring the token.
pub(super) async fn offer_http(config: StreamableHttpServerConfig) -> Value {
    use axum::extract::Request;
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(|| Ok(Echo), sessions, config);
    let check = axum::middleware::map_request(async |request: Request| {
        assert_eq!(request.headers()["authorization"], "Bearer token");
        request
    });
    let app = axum::Router::new().route_service("/mcp", service).layer(check);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    let headers = json!([{"name": "Authorization", "value": "Bearer token"}]);
    json!([{"type": "http", "name": "maverick", "url": url, "headers": headers}])
}

struct Echo;

impl ServerHandler for Echo {
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ["look", "submit_result"].map(|name| Tool::new(name, name, Map::new()));
        Ok(ListToolsResult::with_all_items(tools.into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name == "gone" {
            return Err(ErrorData::invalid_params("No such tool", None));
        }
        let text = format!("{} {}", request.name, json!(request.arguments));
        Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into())
    }
}
