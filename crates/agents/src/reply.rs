//! Finds a result in the text of a reply, for an agent that did not call the submit tool.

use serde_json::Value;

use crate::Ending;
use crate::inbox::Desk;

/// The most of a reply that is kept.
pub(crate) const MAX_REPLY: usize = 2 << 20;

/// Bounds the work on text that is full of braces.
const MAX_TRIES: usize = 256;

/// The last JSON object of the reply that the desk takes.
pub(crate) fn result_in(reply: &str, desk: &Desk) -> Option<Value> {
    for object in objects(reply) {
        // Each one that is taken replaces the one before, and the desk notes why one is not.
        let _ = desk.submit(unwrap(object));
    }
    desk.take_submission()
}

/// The failure of an agent that handed in nothing that could be taken.
pub(crate) fn no_result(failure: &str, reply: &str, desk: &Desk) -> Ending {
    let objection = desk.objection().map(|why| format!(". Its last try was turned down: {why}"));
    Ending::Failed(quoting(format!("{failure}{}", objection.unwrap_or_default()), reply))
}

/// A reason with the agent's own words, if it had any.
pub(crate) fn quoting(reason: String, words: &str) -> String {
    match words.trim() {
        "" => reason,
        words => format!("{reason}. It said: {words}"),
    }
}

/// The outermost JSON objects among any prose and fences.
fn objects(mut text: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for _ in 0..MAX_TRIES {
        let Some(start) = text.find('{') else { break };
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                found.push(value);
                values.byte_offset()
            }
            // The parts of a result that was cut off are not results.
            Some(Err(error)) if error.is_eof() => break,
            _ => 1,
        };
        text = &text[start + length..];
    }
    found
}

/// Takes the arguments out of a tool call that was written as text.
fn unwrap(mut object: Value) -> Value {
    match object.get("name").and(object.get("arguments")) {
        Some(Value::String(json)) => serde_json::from_str(json).unwrap_or(object),
        Some(Value::Object(_)) => object["arguments"].take(),
        _ => object,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn results_are_found_in_prose_fences_and_envelopes() {
        let result = json!({"summary": "a {b}", "more": {"c": 1}});
        let envelope = |arguments| json!({"name": "submit", "arguments": arguments}).to_string();
        for reply in [
            result.to_string(),
            format!("Use {{braces}} like so:\n```json\n{result:#}\n```\nDone."),
            envelope(result.clone()),
            envelope(json!(result.to_string())),
        ] {
            let found: Vec<_> = objects(&reply).into_iter().map(unwrap).collect();
            assert_eq!(found, std::slice::from_ref(&result), "{reply}");
        }
        assert!(objects(r#"{"items": [{"summary": "first"}, {"summ"#).is_empty());
    }
}
