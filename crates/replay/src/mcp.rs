//! As much of an MCP client as listing and calling tools takes. It connects on first use.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use agent_client_protocol::v1::schema::{McpServer, McpServerHttp};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::script::Transport;

pub(crate) const SERVER: &str = "maverick";
const PROTOCOL: &str = "2025-06-18";

pub(crate) struct Mcp {
    server: Option<McpServer>,
    cwd: PathBuf,
    wire: Option<Wire>,
    requests: u64,
}

enum Wire {
    Http(Box<Http>),
    Stdio(Box<Pipes>),
}

#[derive(Clone)]
struct Http {
    agent: ureq::Agent,
    server: McpServerHttp,
    session: Option<String>,
}

struct Pipes {
    input: ChildStdin,
    output: Lines<tokio::io::BufReader<ChildStdout>>,
    _child: Child,
}

impl Mcp {
    /// Like any ACP agent it takes a stdio server, and an HTTP one only if it said so.
    pub(crate) fn new(transport: Transport, offered: Vec<McpServer>, cwd: PathBuf) -> Self {
        let server = offered.into_iter().find(|server| match server {
            McpServer::Http(server) => server.name == SERVER && transport == Transport::Http,
            McpServer::Stdio(server) => server.name == SERVER,
            _ => false,
        });
        Self { server, cwd, wire: None, requests: 0 }
    }

    pub(crate) async fn submit_tool(&mut self) -> io::Result<String> {
        let reply = self.request("tools/list", json!({})).await?;
        let tools = reply["result"]["tools"].as_array().into_iter().flatten();
        let name =
            tools.filter_map(|tool| tool["name"].as_str()).find(|n| n.starts_with("submit_"));
        name.map(str::to_owned)
            .ok_or_else(|| io::Error::other(format!("`{SERVER}` lists no submit tool: {reply}")))
    }

    /// The tool's answer, or its objection.
    pub(crate) async fn call(
        &mut self,
        tool: &str,
        arguments: Value,
    ) -> io::Result<Result<String, String>> {
        let reply =
            self.request("tools/call", json!({"name": tool, "arguments": arguments})).await?;
        if let Some(message) = reply["error"]["message"].as_str() {
            return Ok(Err(message.to_owned()));
        }
        let content = reply["result"]["content"].as_array().into_iter().flatten();
        let text =
            content.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n");
        Ok(if reply["result"]["isError"] == true { Err(text) } else { Ok(text) })
    }

    async fn request(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.requests += 1;
        let message =
            json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params});
        let reply = async {
            let wire = match self.wire.take() {
                Some(wire) => wire,
                None => self.connect().await?,
            };
            self.wire.insert(wire).send(message).await
        };
        reply.await.map_err(|error: io::Error| {
            io::Error::other(format!("Cannot reach the MCP server `{SERVER}`: {error}"))
        })
    }

    async fn connect(&self) -> io::Result<Wire> {
        let mut wire = match &self.server {
            Some(McpServer::Http(server)) => {
                // The server is on loopback, whatever proxy the environment names.
                let agent = ureq::Agent::config_builder().proxy(None).build().into();
                Wire::Http(Box::new(Http { agent, server: server.clone(), session: None }))
            }
            Some(McpServer::Stdio(server)) => {
                let mut child = Command::new(&server.command)
                    .args(&server.args)
                    .envs(server.env.iter().map(|variable| (&variable.name, &variable.value)))
                    .current_dir(&self.cwd)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .kill_on_drop(true)
                    .spawn()?;
                let pipes = child.stdin.take().zip(child.stdout.take());
                let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
                let output = tokio::io::BufReader::new(output).lines();
                Wire::Stdio(Box::new(Pipes { input, output, _child: child }))
            }
            _ => return Err(io::Error::other("The session offers none that this agent takes")),
        };
        let client = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client});
        wire.send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}))
            .await?;
        wire.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await?;
        Ok(wire)
    }
}

impl Wire {
    /// Returns the reply to a request, and `null` for a notification.
    async fn send(&mut self, message: Value) -> io::Result<Value> {
        match self {
            Self::Http(http) => {
                let mut sender = http.clone();
                let posted = tokio::task::spawn_blocking(move || (sender.post(&message), sender));
                let (reply, sender) = posted.await?;
                *http = sender;
                reply
            }
            Self::Stdio(pipes) => {
                pipes.input.write_all(format!("{message}\n").as_bytes()).await?;
                let Some(id) = message.get("id") else { return Ok(Value::Null) };
                while let Some(line) = pipes.output.next_line().await? {
                    if let Some(reply) = reply_to(id, &line) {
                        return Ok(reply);
                    }
                }
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        }
    }
}

impl Http {
    fn post(&mut self, message: &Value) -> io::Result<Value> {
        let headers = self.server.headers.iter().map(|header| (&*header.name, &*header.value));
        let headers =
            headers.chain(self.session.as_deref().map(|id| ("mcp-session-id", id))).chain([
                ("content-type", "application/json"),
                ("accept", "application/json, text/event-stream"),
                ("mcp-protocol-version", PROTOCOL),
            ]);
        let request = headers.fold(self.agent.post(&self.server.url), |request, (name, value)| {
            request.header(name, value)
        });
        let response = request.send(message.to_string()).map_err(ureq::Error::into_io)?;
        if let Some(id) = response.headers().get("mcp-session-id") {
            self.session = id.to_str().ok().map(str::to_owned);
        }
        let Some(id) = message.get("id") else { return Ok(Value::Null) };
        let is_stream = response.body().mime_type() == Some("text/event-stream");
        let body = BufReader::new(response.into_body().into_reader());
        if !is_stream {
            return Ok(serde_json::from_reader(body)?);
        }
        for line in body.lines() {
            if let Some(reply) = line?.strip_prefix("data:").and_then(|data| reply_to(id, data)) {
                return Ok(reply);
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

fn reply_to(id: &Value, line: &str) -> Option<Value> {
    let message: Value = serde_json::from_str(line).ok()?;
    (message["id"] == *id && message.get("method").is_none()).then_some(message)
}
