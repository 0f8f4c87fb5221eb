//! Plays the steps of one turn.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentChunk, Cost, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, SessionId, SessionNotification, SessionUpdate, StopReason, ToolCall,
    ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind, Usage,
    UsageUpdate,
};
use agent_client_protocol::{Client, Error};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::mcp::{Mcp, SERVER};
use crate::script::{self, Cue, Edit, Meta, Spent, Step};

/// The size of the context that usage is reported against.
const CONTEXT_TOKENS: u64 = 200_000;

pub(crate) struct Turn<'a> {
    client: ConnectionTo<Client>,
    session: SessionId,
    cue: Cue,
    memory: &'a mut Memory,
    pub usage: Option<Usage>,
}

/// What a session keeps from turn to turn.
pub(crate) struct Memory {
    mcp: Mcp,
    calls: u64,
    cost_usd: Option<f64>,
}

pub(crate) enum Ending {
    Stop(StopReason),
    Fail(Error),
    Exit(i32),
}

impl Memory {
    pub(crate) fn new(mcp: Mcp) -> Self {
        Self { mcp, calls: 0, cost_usd: None }
    }
}

impl<'a> Turn<'a> {
    pub(crate) fn new(
        client: ConnectionTo<Client>,
        session: SessionId,
        cue: Cue,
        memory: &'a mut Memory,
    ) -> Self {
        Self { client, session, cue, memory, usage: None }
    }

    /// A tool that fails or is refused does not end the turn. A script that cannot go on does.
    pub(crate) async fn play(&mut self, steps: Option<Vec<Step>>) -> io::Result<Ending> {
        let mut steps = VecDeque::from(steps.unwrap_or_else(|| {
            let meta = Value::from(self.cue.meta.clone());
            vec![Step::Say(format!("No scene matches turn {} with {meta}", self.cue.turn))]
        }));
        while let Some(step) = steps.pop_front() {
            match step {
                Step::Say(text) => self.say(text)?,
                Step::Write(edit) => self.edit(&edit, |path| fs_err::File::create(path)).await?,
                Step::Append(edit) => {
                    let open =
                        |path: &Path| fs_err::File::options().create(true).append(true).open(path);
                    self.edit(&edit, open).await?;
                }
                Step::Shell(line) => {
                    let call =
                        self.announce(ToolKind::Execute, &line, json!({"command": line}), None)?;
                    if self.ask(&call).await? {
                        self.finish(call, shell(&line, &self.cue.cwd).await)?;
                    }
                }
                Step::Unasked(line) => {
                    let call =
                        self.announce(ToolKind::Execute, &line, json!({"command": line}), None)?;
                    self.finish(call, shell(&line, &self.cue.cwd).await)?;
                }
                Step::Call { tool, arguments } => self.call(&tool, arguments.into()).await?,
                Step::Submit(arguments) => self.submit(arguments.into()).await?,
                Step::SubmitDetails(by_id) => self.submit(details(&by_id, &self.cue.meta)?).await?,
                Step::Pause(ms) => tokio::time::sleep(Duration::from_millis(ms)).await,
                Step::Meet(address) => {
                    let more = meet(&address, &self.cue).await.map_err(|error| {
                        io::Error::other(format!("Cannot meet at `{address}`: {error}"))
                    })?;
                    steps = more.into_iter().chain(steps).collect();
                }
                Step::Usage(spent) => self.spend(&spent)?,
                Step::Fail { code, message, data } => {
                    return Ok(Ending::Fail(Error::new(code, message).data(data)));
                }
                Step::Exit(code) => return Ok(Ending::Exit(code)),
                Step::Hang => std::future::pending().await,
            }
        }
        Ok(Ending::Stop(StopReason::EndTurn))
    }

    async fn edit(
        &mut self,
        edit: &Edit,
        open: fn(&Path) -> io::Result<fs_err::File>,
    ) -> io::Result<()> {
        let path = self.cue.cwd.join(&edit.path);
        let title = format!("Write {}", edit.path.display());
        let input = json!({"file_path": path.to_string_lossy(), "content": edit.content});
        let call = self.announce(ToolKind::Edit, &title, input, Some(&path))?;
        if !self.ask(&call).await? {
            return Ok(());
        }
        let written = (path.parent().map_or(Ok(()), fs_err::create_dir_all))
            .and_then(|()| open(&path)?.write_all(edit.content.as_bytes()));
        self.finish(call, written.map(|()| String::new()).map_err(|error| error.to_string()))
    }

    async fn submit(&mut self, arguments: Value) -> io::Result<()> {
        let tool = self.memory.mcp.submit_tool().await?;
        self.call(&tool, arguments).await
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> io::Result<()> {
        let title = format!("{SERVER}: {tool}");
        let call = self.announce(ToolKind::Other, &title, arguments.clone(), None)?;
        let answer = self.memory.mcp.call(tool, arguments).await?;
        self.finish(call, answer)
    }

    fn spend(&mut self, spent: &Spent) -> io::Result<()> {
        let usage = self.usage.get_or_insert_with(|| Usage::new(0, 0, 0));
        usage.input_tokens += spent.input_tokens;
        usage.output_tokens += spent.output_tokens;
        *usage.cached_read_tokens.get_or_insert(0) += spent.cached_input_tokens;
        usage.total_tokens += spent.input_tokens + spent.cached_input_tokens + spent.output_tokens;
        if let Some(cost) = spent.cost_usd {
            *self.memory.cost_usd.get_or_insert(0.0) += cost;
        }
        let cost = self.memory.cost_usd.map(|amount| Cost::new(amount, "USD"));
        let update = UsageUpdate::new(usage.total_tokens, CONTEXT_TOKENS).cost(cost);
        self.update(SessionUpdate::UsageUpdate(update))
    }

    fn announce(
        &mut self,
        kind: ToolKind,
        title: &str,
        input: Value,
        path: Option<&Path>,
    ) -> io::Result<ToolCall> {
        self.memory.calls += 1;
        let call = ToolCall::new(format!("call-{}", self.memory.calls), title)
            .kind(kind)
            .raw_input(input)
            .locations(path.map(ToolCallLocation::new).into_iter().collect());
        self.update(SessionUpdate::ToolCall(call.clone()))?;
        Ok(call)
    }

    /// Whether the client allows a call. A call that it refuses is finished here.
    async fn ask(&self, call: &ToolCall) -> io::Result<bool> {
        let options = vec![
            PermissionOption::new("allow", "Allow", PermissionOptionKind::AllowOnce),
            PermissionOption::new("reject", "Reject", PermissionOptionKind::RejectOnce),
        ];
        let request =
            RequestPermissionRequest::new(self.session.clone(), call.clone().into(), options);
        let answer = self.client.send_request(request).block_task().await;
        let allowed = matches!(
            answer.map_err(io::Error::other)?.outcome,
            RequestPermissionOutcome::Selected(choice) if &*choice.option_id.0 == "allow"
        );
        if !allowed {
            self.finish(call.clone(), Err(format!("Not allowed: {}", call.title)))?;
        }
        Ok(allowed)
    }

    /// Ends a call, and says what came of it.
    fn finish(&self, call: ToolCall, outcome: Result<String, String>) -> io::Result<()> {
        let (status, text) = match outcome {
            Ok(text) => (ToolCallStatus::Completed, text),
            Err(text) => (ToolCallStatus::Failed, text),
        };
        let update =
            ToolCallUpdate::new(call.tool_call_id, ToolCallUpdateFields::new().status(status));
        self.update(SessionUpdate::ToolCallUpdate(update))?;
        if text.is_empty() { Ok(()) } else { self.say(format!("{}\n", text.trim_end())) }
    }

    fn say(&self, text: String) -> io::Result<()> {
        self.update(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())))
    }

    fn update(&self, update: SessionUpdate) -> io::Result<()> {
        let notification = SessionNotification::new(self.session.clone(), update);
        self.client.send_notification(notification).map_err(io::Error::other)
    }
}

async fn shell(line: &str, cwd: &Path) -> Result<String, String> {
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(cwd).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await.map_err(|error| format!("Cannot run `sh`: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(format!("{text}[{}]", output.status)) }
}

/// The arguments of `submit_details`. A unit that the script has no detail for is left out.
fn details(by_id: &BTreeMap<String, Map<String, Value>>, meta: &Meta) -> io::Result<Value> {
    let units = meta.get("units").and_then(Value::as_array);
    let units =
        units.ok_or_else(|| io::Error::other("The prompt has no `_meta.maverick.units`"))?;
    let details = units.iter().filter_map(|id| {
        let mut detail = by_id.get(id.as_str()?).or_else(|| by_id.get("*"))?.clone();
        detail.insert("id".to_owned(), id.clone());
        Some(script::fill(&detail.into(), &Meta::from_iter([("unit".to_owned(), id.clone())])))
    });
    Ok(json!({"details": details.collect::<Value>()}))
}

async fn meet(address: &str, cue: &Cue) -> io::Result<Vec<Step>> {
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    let (cwd, pid) = (cue.cwd.to_string_lossy(), std::process::id());
    let greeting = json!({"meta": cue.meta, "prompt": cue.prompt, "cwd": cwd, "pid": pid});
    stream.write_all(format!("{greeting}\n").as_bytes()).await?;
    let mut line = String::new();
    stream.read_line(&mut line).await?;
    if !line.trim_start().starts_with('[') {
        return Ok(Vec::new());
    }
    script::read(&serde_json::from_str(&line)?, &cue.meta)
}
