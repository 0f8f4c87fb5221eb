//! One move of the model's, in the dialect of each agent's API.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::step::Move;
use crate::{Agent, CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS};

const PROMPT_TOKENS: u64 = INPUT_TOKENS + CACHED_TOKENS;
const TOTAL_TOKENS: u64 = PROMPT_TOKENS + OUTPUT_TOKENS;

/// A move that has a body.
struct Content {
    id: u64,
    /// The tool, if it is a call.
    tool: Option<String>,
    /// The arguments of a call, or else the text.
    value: Value,
}

/// An answer as one object, and as a stream.
struct Answer {
    whole: Value,
    events: Vec<Value>,
}

pub(crate) async fn respond(agent: Agent, next: Move, request: &Value, streams: bool) -> Response {
    static IDS: AtomicU64 = AtomicU64::new(0);
    let (tool, value) = match next {
        Move::Hang => return std::future::pending().await,
        Move::Status(status) => return failure(status),
        Move::Say(text) => (None, json!(text)),
        Move::Code(code) => (Some("exec".to_owned()), json!(code)),
        Move::Tool(name, arguments) => (Some(name), arguments),
    };
    let content = Content { id: IDS.fetch_add(1, Ordering::Relaxed), tool, value };
    let (Answer { whole, events }, trailer) = match agent {
        Agent::Claude => (anthropic_messages(&content, &request["model"]), ""),
        Agent::Codex => (openai_responses(&content), ""),
        Agent::Gemini => (gemini(&content), ""),
        Agent::Copilot | Agent::OpenCode => {
            (openai_chat(&content, &request["model"]), "data: [DONE]\n\n")
        }
    };
    if !streams {
        return Json(whole).into_response();
    }
    let frames = events.iter().map(|event| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    });
    ([(header::CONTENT_TYPE, "text/event-stream")], frames.collect::<String>() + trailer)
        .into_response()
}

/// It asks for no pause, so that agents soon use up their tries.
fn failure(code: u16) -> Response {
    let (kind, status, message) = match code {
        401 => ("authentication_error", "UNAUTHENTICATED", "Incorrect API key provided"),
        429 => ("rate_limit_error", "RESOURCE_EXHAUSTED", "Rate limit reached"),
        400..500 => ("invalid_request_error", "INVALID_ARGUMENT", "The request is wrong"),
        _ => ("api_error", "INTERNAL", "Something went wrong"),
    };
    let error = json!({"type": kind, "code": code, "status": status, "message": message});
    let pause = [("retry-after", "0"), ("retry-after-ms", "1")];
    let code = StatusCode::from_u16(code).expect("an HTTP status");
    (code, pause, Json(json!({"type": "error", "error": error}))).into_response()
}

fn anthropic_messages(Content { id, tool, value }: &Content, model: &Value) -> Answer {
    let block = |value: Value| match tool {
        Some(name) => {
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": value})
        }
        None => json!({"type": "text", "text": value}),
    };
    let (empty, delta, stop) = match tool {
        Some(_) => (
            json!({}),
            json!({"type": "input_json_delta", "partial_json": value.to_string()}),
            "tool_use",
        ),
        None => (json!(""), json!({"type": "text_delta", "text": value}), "end_turn"),
    };
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
    });
    let message = |content: Value, stop: Option<&str>| {
        json!({
            "type": "message", "id": format!("msg_{id}"), "role": "assistant", "model": model,
            "content": content, "stop_reason": stop, "usage": usage,
        })
    };
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), None)}),
        json!({"type": "content_block_start", "index": 0, "content_block": block(empty)}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    Answer { whole: message(json!([block(value.clone())]), Some(stop)), events }
}

fn openai_responses(Content { id, tool, value }: &Content) -> Answer {
    let (item_id, response_id) = (format!("item_{id}"), format!("resp_{id}"));
    let message = |content| json!({"type": "message", "id": item_id, "role": "assistant", "content": content});
    let mut events = vec![json!({"type": "response.created", "response": {"id": response_id}})];
    let item = if let Some(name) = tool {
        json!({
            "type": "custom_tool_call", "id": item_id, "call_id": format!("call_{id}"),
            "name": name, "input": value,
        })
    } else {
        events.push(json!({"type": "response.output_item.added", "item": message(json!([]))}));
        events.push(
            json!({"type": "response.output_text.delta", "item_id": item_id, "delta": value}),
        );
        message(json!([{"type": "output_text", "text": value}]))
    };
    let usage = json!({
        "input_tokens": PROMPT_TOKENS, "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS, "total_tokens": TOTAL_TOKENS,
    });
    let whole = json!({"id": response_id, "status": "completed", "output": [item], "usage": usage});
    events.push(json!({"type": "response.output_item.done", "item": item}));
    events.push(json!({"type": "response.completed", "response": whole}));
    Answer { whole, events }
}

fn openai_chat(Content { id, tool, value }: &Content, model: &Value) -> Answer {
    let (message, stop) = match tool {
        Some(name) => {
            let function = json!({"name": name, "arguments": value.to_string()});
            let call = json!({
                "index": 0, "id": format!("call_{id}"), "type": "function", "function": function,
            });
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": value}), "stop"),
    };
    let usage = json!({
        "prompt_tokens": PROMPT_TOKENS, "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS, "total_tokens": TOTAL_TOKENS,
    });
    let completion = |object: &str, field: &str| {
        json!({
            "id": format!("chat_{id}"), "object": object, "created": 1, "model": model,
            "usage": usage, "choices": [{"index": 0, field: message, "finish_reason": stop}],
        })
    };
    let events = vec![completion("chat.completion.chunk", "delta")];
    Answer { whole: completion("chat.completion", "message"), events }
}

fn gemini(Content { tool, value, .. }: &Content) -> Answer {
    let part = match tool {
        Some(name) => json!({"functionCall": {"name": name, "args": value}}),
        None => json!({"text": value}),
    };
    let whole = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": PROMPT_TOKENS, "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": TOTAL_TOKENS,
        },
    });
    Answer { events: vec![whole.clone()], whole }
}
