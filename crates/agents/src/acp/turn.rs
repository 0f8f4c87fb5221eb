//! What an agent says and does in one turn.

use serde_json::{Value, json};

use crate::lines::keep_tail;
use crate::reply::MAX_REPLY;
use crate::setup::Setup;
use crate::transcript::{Stream, Transcript};
use crate::{Ending, Trouble, trouble};

const MAX_REFUSALS: usize = 10;

#[derive(Default)]
pub(super) struct Turn {
    /// The agent's words since its last tool call.
    pub(super) reply: String,
    last_chunk: String,
    /// Codex marks a failed request to its model this way, and then ends the turn as usual.
    system_error: bool,
    pub(super) refusals: Vec<String>,
    /// The words of a person who interrupted.
    pub(super) steering: Vec<String>,
    /// The answer to `session/prompt`.
    pub(super) answer: Value,
}

impl Turn {
    pub(super) fn observe(&mut self, update: &Value, transcript: &Transcript) {
        let text = update["content"]["text"].as_str().unwrap_or_default();
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => {
                transcript.stream(Stream::Message, text);
                keep_tail(&mut self.reply, text, MAX_REPLY);
                text.clone_into(&mut self.last_chunk);
            }
            "agent_thought_chunk" => transcript.stream(Stream::Thought, text),
            "tool_call" => {
                (self.reply, self.last_chunk) = Default::default();
                record_call(update, transcript);
            }
            "tool_call_update" => record_call(update, transcript),
            "plan" => transcript.record("plan", json!({"entries": update["entries"]})),
            _ => {
                self.system_error |=
                    update["_meta"]["codex"]["threadStatus"]["type"] == "systemError"
            }
        }
    }

    pub(super) fn refuse(&mut self, reason: String) {
        if self.refusals.len() < MAX_REFUSALS && !self.refusals.contains(&reason) {
            self.refusals.push(reason);
        }
    }

    /// Adds the provider's own notice, which an agent may send as a message before a bare error.
    pub(super) fn explain(&self, mut ending: Ending, setup: &Setup) -> Ending {
        if let Ending::Trouble(trouble) = &mut ending
            && let Some(notice) = trouble::in_error(&self.last_chunk, &setup.now())
            && notice.kind == trouble.kind
            && !trouble.words.contains(&notice.words)
        {
            trouble.words = format!("{}: {}", trouble.words, notice.words);
            trouble.resets_at = trouble.resets_at.or(notice.resets_at);
        }
        ending
    }

    /// The trouble that an agent passed off as a reply.
    pub(super) fn trouble(&self, setup: &Setup) -> Option<Trouble> {
        let now = setup.now();
        let flagged = || self.system_error.then(|| trouble::in_error(&self.last_chunk, &now))?;
        let reached_no_model = self.answer["usage"].is_null();
        let appended = || reached_no_model.then(|| trouble::in_reply(&self.last_chunk, &now))?;
        flagged().or_else(|| trouble::in_reply(&self.reply, &now)).or_else(appended)
    }
}

/// Output is recorded only once it is whole, since a secret could span its pieces.
fn record_call(update: &Value, transcript: &Transcript) {
    let is_over = update["status"] == "completed" || update["status"] == "failed";
    let content = update["content"].as_array().filter(|_| is_over).into_iter().flatten();
    let output: Vec<_> = content.filter_map(|part| part["content"]["text"].as_str()).collect();
    if update["status"].is_null() && update["title"].is_null() {
        return;
    }
    let entry = json!({
        "id": update["toolCallId"],
        "title": update["title"],
        "kind": update["kind"],
        "status": update["status"],
        "input": update["rawInput"],
        "text": (!output.is_empty()).then(|| output.concat()),
    });
    transcript.record("tool", entry);
}
