//! One run's part of the inbox: its tools, and what it has submitted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use maverick_core::{Error, Result, lock, text};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, MetaObject, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{SERVER, Spec, Submit, Tool};
use crate::report::with_hint;
use crate::transcript::Transcript;

pub(crate) struct Desk {
    submit: Submit,
    tools: Vec<Tool>,
    transcript: Arc<Transcript>,
    /// How long the agent waits for one answer.
    patience: Duration,
    /// The call that outlasted that, for the agent to take up again.
    unfinished: Mutex<Option<Job>>,
    submission: Mutex<Option<Value>>,
    /// Why the latest submission was turned down.
    objection: Mutex<Option<String>>,
    /// The number of calls under way.
    pub(crate) busy: watch::Sender<usize>,
    pub(super) closed: CancellationToken,
    pub(super) calls: TaskTracker,
}

struct Job {
    tool: &'static str,
    arguments: Value,
    task: AbortOnDropHandle<Option<Result<String>>>,
}

impl Desk {
    pub(crate) fn new(
        submit: Submit,
        tools: Vec<Tool>,
        patience: Duration,
        transcript: Arc<Transcript>,
    ) -> Self {
        Self {
            submit,
            tools,
            transcript,
            patience,
            unfinished: Mutex::default(),
            submission: Mutex::default(),
            objection: Mutex::default(),
            busy: watch::Sender::default(),
            closed: CancellationToken::new(),
            calls: TaskTracker::new(),
        }
    }

    pub(crate) fn submit_spec(&self) -> &Spec {
        &self.submit.spec
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = &Spec> {
        self.tools.iter().map(|tool| &tool.spec).chain([&self.submit.spec])
    }

    /// Takes a result if it has the right type and passes the check.
    pub(crate) fn submit(&self, mut result: Value) -> Result<()> {
        self.transcript.secrets().mask_json(&mut result);
        let checked = (self.submit.check)(&result);
        *lock(&self.objection) = checked.as_ref().err().map(Error::to_string);
        checked.map(|()| *lock(&self.submission) = Some(result))
    }

    pub(crate) fn has_submission(&self) -> bool {
        lock(&self.submission).is_some()
    }

    pub(crate) fn take_submission(&self) -> Option<Value> {
        lock(&self.submission).take()
    }

    pub(crate) fn objection(&self) -> Option<String> {
        lock(&self.objection).clone()
    }

    async fn call(&self, name: &str, mut arguments: Value) -> Result<String> {
        if name == self.submit.spec.name {
            return self.submit(arguments).map(|()| "Accepted. End your turn now.".to_owned());
        }
        let Some(tool) = self.tools.iter().find(|tool| tool.spec.name == name) else {
            let names = text::quoted(self.specs().map(|spec| spec.name));
            let error = Error::not_found(format!("There is no tool `{name}`"));
            return Err(error.hint(format!("The tools are {names}")));
        };
        self.transcript.secrets().mask_json(&mut arguments);
        let is_same = |job: &mut Job| job.tool == name && job.arguments == arguments;
        let earlier = lock(&self.unfinished).take_if(is_same);
        let mut job = earlier.unwrap_or_else(|| self.begin(tool, arguments));
        match tokio::time::timeout(self.patience, &mut job.task).await {
            Ok(outcome) => outcome?.unwrap_or_else(|| Err(Error::interrupted())),
            Err(_) => {
                *lock(&self.unfinished) = Some(job);
                Ok(format!(
                    "Not finished yet. Change nothing, and call `{name}` again with the same \
                     arguments to go on waiting for it."
                ))
            }
        }
    }

    fn begin(&self, tool: &Tool, arguments: Value) -> Job {
        let work = self.closed.clone().run_until_cancelled_owned((tool.handler)(arguments.clone()));
        Job {
            tool: tool.spec.name,
            arguments,
            task: AbortOnDropHandle::new(self.calls.spawn(work)),
        }
    }
}

impl ServerHandler for Desk {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let describe = |spec: &Spec| {
            // Claude otherwise hides a tool behind a search.
            let meta = Map::from_iter([("anthropic/alwaysLoad".to_owned(), json!(true))]);
            rmcp::model::Tool::new(spec.name, spec.description, spec.schema.clone())
                .with_annotations(ToolAnnotations::new().read_only(spec.read_only))
                .with_meta(MetaObject(meta))
        };
        Ok(ListToolsResult::with_all_items(self.specs().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (_tracked, _busy) = (self.calls.token(), Busy::new(&self.busy));
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let call = self.call(&request.name, arguments.clone());
        let outcome = tokio::select! {
            biased;
            () = self.closed.cancelled() => Err(Error::interrupted()),
            () = context.ct.cancelled() => Err(Error::interrupted()),
            outcome = call => outcome,
        };
        let ok = outcome.is_ok();
        let text = outcome.unwrap_or_else(|error| with_hint(&error));
        let entry = json!({"tool": request.name, "arguments": arguments, "ok": ok, "text": text});
        self.transcript.record("inbox", entry);
        let content = vec![ContentBlock::text(text)];
        Ok(if ok { CallToolResult::success(content) } else { CallToolResult::error(content) }
            .into())
    }
}

struct Busy<'a>(&'a watch::Sender<usize>);

impl<'a> Busy<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
