//! The conversation in a request, whichever of the four dialects it is in.

use serde_json::Value;

pub(crate) enum Entry {
    Prompt(String),
    /// One answer of the model's.
    Move,
    Result(String),
}

pub(crate) fn read(body: &Value) -> Vec<Entry> {
    let messages = ["messages", "input", "contents"].iter().find_map(|list| body[list].as_array());
    messages.into_iter().flatten().flat_map(entries).collect()
}

/// The working directory that the agent tells its model of.
pub(crate) fn workspace(body: &Value) -> String {
    let text = all_text(body);
    // An agent that starts elsewhere is told in the prompt.
    if let Some((_, rest)) = text.split_once("The repository is at `") {
        return rest.split('`').next().unwrap_or_default().to_owned();
    }
    let labels = [
        "Primary working directory: ",
        "Current working directory: ",
        "Working directory: ",
        "**Workspace Directories:**\n  - ",
    ];
    let rest = labels.iter().find_map(|label| Some(text.split_once(label)?.1));
    rest.and_then(|rest| rest.lines().next())
        .expect("the request names its folder")
        .trim()
        .to_owned()
}

fn entries(message: &Value) -> Vec<Entry> {
    let content = message.get("content").or(message.get("parts")).unwrap_or(&Value::Null);
    match message["role"].as_str().or(message["type"].as_str()).unwrap_or_default() {
        "assistant" | "model" | "function_call" | "custom_tool_call" => vec![Entry::Move],
        "tool" => vec![Entry::Result(all_text(content))],
        "function_call_output" | "custom_tool_call_output" => {
            vec![Entry::Result(all_text(&message["output"]))]
        }
        "user" => {
            let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
            parts.iter().filter_map(user_part).collect()
        }
        _ => Vec::new(),
    }
}

fn user_part(part: &Value) -> Option<Entry> {
    if part["type"] == "tool_result" {
        return Some(Entry::Result(all_text(&part["content"])));
    }
    if let Some(response) = part.get("functionResponse") {
        return Some(Entry::Result(all_text(&response["response"])));
    }
    let text = part.as_str().or(part["text"].as_str())?;
    let agents_own = ["<system-reminder>", "<environment_context>", "<session_context>"];
    let is_prompt = !agents_own.iter().any(|tag| text.trim_start().starts_with(tag));
    is_prompt.then(|| Entry::Prompt(text.to_owned()))
}

fn all_text(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(all_text).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "type")
            .map(|(_, field)| all_text(field))
            .collect(),
        _ => Vec::new(),
    };
    parts.join("\n")
}
