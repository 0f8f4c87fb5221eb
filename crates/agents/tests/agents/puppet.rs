//! An ACP agent that follows a script, written as carelessly as a user's own might be.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::world::text;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Script {
    /// Fields for the answer to a method, such as `result` or `error`.
    pub(crate) answers: Value,
    /// Updates to send before the answer to `session/load`.
    pub(crate) history: Vec<Value>,
    pub(crate) turns: Vec<Vec<Act>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Act {
    Say(String),
    Update(Value),
    /// Calls a tool of the inbox.
    Call(String, Value),
    /// Asks for permission with these parameters.
    Ask(Value),
    /// Prints some bytes so many times.
    Print(Vec<u8>, usize),
    Shell(String),
    /// Exits with code 3 after these words on stderr.
    Die(String),
    AwaitCancel,
    Hang,
    /// Ends the turn with these fields.
    End(Value),
}

pub(crate) fn say(text: &str) -> Act {
    Act::Say(text.into())
}

pub(crate) fn call(tool: &str, arguments: Value) -> Act {
    Act::Call(tool.into(), arguments)
}

pub(crate) fn submit(summary: &str) -> Act {
    call("submit_result", json!({"summary": summary}))
}

impl Script {
    pub(crate) fn of<const N: usize>(turns: [Vec<Act>; N]) -> Self {
        let abilities = json!({"mcpCapabilities": {"http": true}, "loadSession": true});
        let answers = json!({
            "initialize": {"result": {"protocolVersion": 1, "agentCapabilities": abilities}},
            "session/new": {"result": {"sessionId": "new"}},
        });
        Self { answers, history: Vec::new(), turns: turns.into() }
    }

    pub(crate) fn answering(mut self, method: &str, answer: Value) -> Self {
        self.answers[method] = answer;
        self
    }
}

struct Puppet {
    /// Holds every message from the client and every reply of a tool.
    log: File,
    server: Value,
}

pub(crate) fn main() -> ExitCode {
    let root = PathBuf::from(std::env::args_os().nth(2).unwrap());
    let script: Script =
        serde_json::from_slice(&fs::read(root.join("script.json")).unwrap()).unwrap();
    let mut puppet =
        Puppet { log: File::create(root.join("heard.jsonl")).unwrap(), server: Value::Null };
    let mut turns = script.turns.into_iter();
    while let Some(request) = puppet.hear() {
        let method = request["method"].as_str().unwrap_or_default();
        if let Some(server) = request["params"]["mcpServers"].get(0) {
            puppet.server = server.clone();
        }
        if method == "session/load" {
            script.history.iter().for_each(update);
        }
        let answer = match method {
            "session/prompt" => puppet.play(turns.next().unwrap_or_default()),
            _ => script.answers.get(method).cloned(),
        };
        let mut answer = answer.unwrap_or(json!({"result": null}));
        answer["id"] = request["id"].clone();
        if !answer["id"].is_null() {
            println!("{answer}");
        }
    }
    ExitCode::SUCCESS
}

impl Puppet {
    fn hear(&mut self) -> Option<Value> {
        let line = io::stdin().lines().next()?.unwrap();
        self.log.write_all(format!("{line}\n").as_bytes()).unwrap();
        serde_json::from_str(&line).ok()
    }

    fn play(&mut self, acts: Vec<Act>) -> Option<Value> {
        for act in acts {
            match act {
                Act::Say(text) => update(
                    &json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}}),
                ),
                Act::Update(fields) => update(&fields),
                Act::Call(tool, arguments) => {
                    let params = json!({"name": tool, "arguments": arguments});
                    let call = request(1, "tools/call", params);
                    let reply = if self.server["url"].is_null() {
                        self.pipe(&call)
                    } else {
                        post(&self.server, &call)
                    };
                    let reply: Value = serde_json::from_str(&reply).unwrap();
                    self.log
                        .write_all(format!("{}\n", json!({"tool": reply["result"]})).as_bytes())
                        .unwrap();
                }
                Act::Ask(mut params) => {
                    let kinds = ["allow_always", "reject_once", "allow_once"];
                    params["sessionId"] = json!("new");
                    params["options"] =
                        kinds.iter().map(|kind| json!({"optionId": kind, "kind": kind})).collect();
                    println!("{}", request("ask", "session/request_permission", params));
                    self.hear();
                }
                Act::Print(bytes, times) => io::stdout().write_all(&bytes.repeat(times)).unwrap(),
                Act::Shell(line) => drop(Command::new("sh").args(["-c", &line]).status().unwrap()),
                Act::Die(words) => {
                    eprintln!("{words}");
                    std::process::exit(3);
                }
                Act::AwaitCancel => drop(self.hear()),
                Act::Hang => loop {
                    std::thread::park();
                },
                Act::End(answer) => return Some(answer),
            }
        }
        None
    }

    fn pipe(&self, call: &Value) -> String {
        let list = |field: &str| self.server[field].as_array().unwrap().iter();
        let mut server = Command::new(text(&self.server["command"]))
            .args(list("args").map(text))
            .envs(list("env").map(|variable| (text(&variable["name"]), text(&variable["value"]))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let client = json!({"name": "puppet", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let hello = request(0, "initialize", params);
        let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let [_, reply] = [&hello, call].map(|message| {
            writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
            replies.next().unwrap().unwrap()
        });
        server.kill().unwrap();
        server.wait().unwrap();
        reply
    }
}

fn request(id: impl Serialize, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn update(update: &Value) {
    println!("{}", json!({"method": "session/update", "params": {"update": update}}));
}

/// The body of the answer to a POST with the token and no other header that MCP asks for.
pub(crate) fn post(server: &Value, message: &Value) -> String {
    let host = server["url"].as_str().unwrap().split('/').nth(2).unwrap();
    let (token, body) = (server["headers"][0]["value"].as_str().unwrap(), message.to_string());
    let head = format!("Host: {host}\r\nAuthorization: {token}\r\nContent-Length: {}", body.len());
    let mut stream = TcpStream::connect(host).unwrap();
    let request = format!("POST /mcp HTTP/1.1\r\n{head}\r\nConnection: close\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// What `maverick serve-inbox` does.
pub(crate) fn bridge() -> ExitCode {
    let stream = TcpStream::connect(std::env::var("MAVERICK_INBOX").unwrap()).unwrap();
    writeln!(&stream, "{}", std::env::var("MAVERICK_INBOX_TOKEN").unwrap()).unwrap();
    let mut input = stream.try_clone().unwrap();
    std::thread::spawn(move || {
        io::stdin().lines().try_for_each(|line| writeln!(input, "{}", line?))
    });
    BufReader::new(stream).lines().map_while(Result::ok).for_each(|line| println!("{line}"));
    ExitCode::SUCCESS
}
