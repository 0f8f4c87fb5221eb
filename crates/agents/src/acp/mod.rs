//! A conversation with an ACP agent: turns, until one of them brings a submission.

mod memo;
mod meter;
mod options;
mod permit;
mod session;
mod turn;
mod wire;

use std::path::Path;

use maverick_core::Error;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use self::memo::Memo;
use self::meter::Meter;
use self::permit::Calls;
pub(crate) use self::session::Session;
use self::turn::Turn;
use self::wire::{Event, PermissionRequest, Request};
use crate::inbox::{Desk, Pass, SERVER};
use crate::reply::{no_result, result_in};
use crate::setup::{Choice, Setup};
use crate::workspace::Workspace;
use crate::{Ending, Report, Resume};

/// How often an agent is sent back to work after a refusal.
const MAX_RESTARTS: usize = 8;

pub(crate) struct Conversation<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) desk: &'a Desk,
    pub(crate) workspace: &'a Workspace,
    pub(crate) pass: &'a Pass,
    pub(crate) bridge: &'a Path,
    pub(crate) prompt: String,
    pub(crate) resume: Option<Resume>,
    pub(crate) meta: Value,
    pub(crate) steering: Option<UnboundedReceiver<String>>,
}

impl Conversation<'_> {
    pub(crate) async fn hold(
        mut self,
        mut session: Session,
        interruption: impl Future<Output = Ending>,
    ) -> Report {
        let mut meter = Meter::default();
        let ending = tokio::select! {
            biased;
            ending = interruption => ending,
            Ok(ending) | Err(ending) = self.converse(&mut session, &mut meter) => ending,
        };
        session.close().await;
        let Choice { model, effort } = session.choice(self.setup);
        let session = Some(session.id).filter(|id| !id.is_empty());
        session.iter().for_each(|id| Memo::write(self.setup, id, meter.session_cost(), &ending));
        Report { session, model, effort, usage: meter.usage(), ..ending.into() }
    }

    async fn converse(
        &mut self,
        session: &mut Session,
        meter: &mut Meter,
    ) -> Result<Ending, Ending> {
        let mut prompt = self.open(session, meter).await?;
        let tool = self.desk.submit_spec().name;
        let mut restarts = 0;
        // The reply that the agent gave before it was reminded to submit.
        let mut first_reply: Option<String> = None;
        loop {
            // Words that came between turns need no interruption.
            let early: Vec<_> =
                std::iter::from_fn(|| self.steering.as_mut()?.try_recv().ok()).collect();
            if !early.is_empty() {
                prompt = format!("{prompt}\n\n{}", steer(&early, tool));
            }
            let turn = self.turn(session, meter, &prompt).await?;
            if !turn.steering.is_empty() {
                self.desk.take_submission();
                first_reply = None;
                let words = steer(&turn.steering, tool);
                let forgets = self.setup.habits.forgets_broken_turns;
                prompt = if forgets { format!("{prompt}\n\n{words}") } else { words };
            } else if let Some(result) = self.desk.take_submission() {
                return Ok(Ending::Submitted(result));
            } else if let Some(trouble) = turn.trouble(self.setup) {
                return Ok(Ending::Trouble(trouble));
            } else if !turn.refusals.is_empty() && restarts < MAX_RESTARTS {
                restarts += 1;
                prompt = restart(&turn.refusals, tool);
            } else if let Some(first_reply) = &first_reply {
                return Ok(self.salvage(first_reply, &turn));
            } else {
                prompt = remind(self.desk.objection(), tool);
                first_reply = Some(turn.reply);
            }
        }
    }

    /// Returns the first prompt.
    async fn open(&mut self, session: &mut Session, meter: &mut Meter) -> Result<String, Ending> {
        let earlier = self.resume.as_ref().map(|resume| resume.session.as_str());
        let memo = earlier.and_then(|id| Memo::read(self.setup, id));
        let earlier =
            earlier.filter(|_| !memo.as_ref().is_some_and(|it| it.is_useless(self.setup)));
        let loaded = session.open(self.setup, (self.pass, self.bridge), earlier).await?;
        meter.earlier_cost = memo.filter(|_| loaded).and_then(|memo| memo.cost);
        let Choice { model, effort } = session.choice(self.setup);
        let entry = json!({"id": session.id, "loaded": loaded, "model": model, "effort": effort});
        session.ear.transcript.record("session", entry);
        let prompt = self.resume.as_ref().filter(|_| loaded).map_or(&self.prompt, |it| &it.prompt);
        Ok(match self.setup.note.as_str() {
            "" => prompt.clone(),
            note => format!("{note}\n\n{prompt}"),
        })
    }

    async fn turn(
        &mut self,
        session: &mut Session,
        meter: &mut Meter,
        text: &str,
    ) -> Result<Turn, Ending> {
        let transcript = session.ear.transcript.clone();
        transcript.record("prompt", json!({"text": text}));
        session.wire.ask(Request::Prompt { session: &session.id, text, meta: &self.meta });
        let (mut turn, mut calls) = (Turn::default(), Calls::default());
        loop {
            let event = tokio::select! {
                event = session.wire.next() => event,
                Some(words) = async { self.steering.as_mut()?.recv().await } => {
                    session.wire.cancel(&session.id);
                    turn.steering.push(words);
                    continue;
                }
            };
            match event {
                Event::Update(update) => {
                    turn.observe(&update, &transcript);
                    meter.add_update(&update);
                    self.watch_call(&update, &mut calls)?;
                }
                Event::Permission(request) if !turn.steering.is_empty() => request.cancel(),
                Event::Permission(request) => {
                    if let Err(refusal) = self.decide(request, &mut calls).await {
                        transcript.record("refused", json!({"text": refusal.message}));
                        self.workspace.deny(&refusal);
                        turn.refuse(refusal.message);
                    }
                }
                Event::Answer(Ok(answer)) => {
                    meter.add_turn(&answer["usage"], self.setup.habits.tokens);
                    turn.answer = answer;
                    return Ok(turn);
                }
                // Some agents answer a cancelled turn with an error.
                Event::Answer(Err(_)) if !turn.steering.is_empty() => return Ok(turn),
                Event::Answer(Err(fault)) => {
                    let ending = fault.ending(self.setup, "The turn failed", Ending::Failed);
                    return Err(turn.explain(ending, self.setup));
                }
                Event::Closed => return Err(session.death(self.setup, Ending::Failed).await),
            }
        }
    }

    async fn decide(&self, request: PermissionRequest, calls: &mut Calls) -> Result<(), Error> {
        let call = calls.merge(&request.params["toolCall"]);
        call.was_asked = true;
        let meta = &request.params["_meta"];
        let verdict = call.judge(meta, self.setup, self.desk, self.workspace).await;
        if verdict.is_ok() {
            request.allow()
        } else {
            request.reject()
        }
        verdict
    }

    /// Ends the run of a built-in provider that no longer keeps to the level, as a new version
    /// of it might not.
    fn watch_call(&self, update: &Value, calls: &mut Calls) -> Result<(), Ending> {
        if update["toolCallId"].is_null() {
            return Ok(());
        }
        let (call, level) = (calls.merge(update), self.setup.level);
        if self.setup.built_in.is_none() || update["status"] != "completed" || !call.breaks(level) {
            return Ok(());
        }
        self.pass.revoke();
        self.desk.take_submission();
        let error =
            Error::refused(format!("The agent ran `{}` at `{level}` without asking", call.title));
        Err(Ending::setup(&error.hint("Use another version of it, or another provider")))
    }

    fn salvage(&self, first_reply: &str, last: &Turn) -> Ending {
        let replies = [last.reply.as_str(), first_reply];
        if let Some(result) = replies.iter().find_map(|reply| result_in(reply, self.desk)) {
            return Ending::Submitted(result);
        }
        let mut failure = format!("The agent did not call `{}`", self.desk.submit_spec().name);
        if let Some(reason) = last.answer["stopReason"].as_str().filter(|&it| it != "end_turn") {
            failure = format!("{failure}, and stopped with `{reason}`");
        }
        let words = replies.into_iter().find(|reply| !reply.trim().is_empty());
        no_result(&failure, words.unwrap_or(first_reply), self.desk)
    }
}

fn steer(words: &[String], tool: &str) -> String {
    format!(
        "The person in charge of this work interrupts you. Go on with their words in mind, and \
         then call `{tool}`, even if you have called it before. They say:\n\n{}",
        words.join("\n\n"),
    )
}

fn restart(refusals: &[String], tool: &str) -> String {
    format!(
        "This run's permissions refused some of what you tried:\n- {}\n\nNobody has stopped you. \
         Go on without those steps, and end by calling `{tool}`. If the work cannot be done \
         without them, say so there.",
        refusals.join("\n- "),
    )
}

fn remind(objection: Option<String>, tool: &str) -> String {
    let objection = objection.map(|why| format!(" Your last call was turned down: {why}."));
    format!(
        "Your turn ended without a result, and nobody reads your reply.{} Finish the work and call \
         the tool `{tool}` of the MCP server `{SERVER}`. If you cannot call it, reply with only \
         its arguments as one JSON object.",
        objection.unwrap_or_default(),
    )
}
