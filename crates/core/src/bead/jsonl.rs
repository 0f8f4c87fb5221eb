//! One line of bd's JSONL.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Bead, edge, status};
use crate::{BeadId, Error, Result, text};

pub enum Line {
    Blank,
    /// A header or a memory.
    Other,
    Tombstone(BeadId),
    Bead(Box<Record>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub bead: Bead,
    /// Whether the line has a time of its own, and not just that of the import.
    pub dated: bool,
}

/// The fields in which `null` means absent. In any other, it is kept.
const KNOWN: &str = "id title description design acceptance_criteria notes status priority \
    issue_type assignee created_at created_by updated_at close_reason pinned ephemeral labels \
    dependencies comments maverick_work";

pub fn read_line(line: &[u8], now: Timestamp) -> Result<Line> {
    let line = str::from_utf8(line).map_err(|_| Error::usage("It is not UTF-8"))?;
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(Line::Blank);
    }
    let mut fields: Map<String, Value> = serde_json::from_str(line).map_err(|error| {
        let why = error.to_string().replace(" line 1 column", " column");
        Error::usage(format!("It is not one JSON object: {}", text::headline(&why, 200)))
    })?;
    if fields.contains_key("_schema") || fields.get("_type").is_some_and(|kind| kind == "memory") {
        return Ok(Line::Other);
    }
    fields.retain(|key, value| !value.is_null() || KNOWN.split(' ').all(|known| known != key));
    if fields.get("status").is_some_and(|status| status == "tombstone") {
        let id = fields.get("id").and_then(Value::as_str);
        return Ok(id.map_or(Line::Other, |id| Line::Tombstone(BeadId::new(id))));
    }
    let dated = fields.contains_key("created_at") || fields.contains_key("updated_at");
    fill_in(&mut fields, now);
    let bead: Bead = serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| Error::usage(text::headline(&error.to_string(), 200)))?;
    if bead.title.trim().is_empty() {
        return Err(Error::usage("Its `title` is empty"));
    }
    if bead.priority > 4 {
        return Err(Error::usage(format!("Its `priority` is {}, not 0 to 4", bead.priority)));
    }
    super::check_id(&bead.id)?;
    Ok(Line::Bead(Box::new(Record { bead, dated })))
}

/// Gives what is left out the value that bd gives it.
fn fill_in(fields: &mut Map<String, Value>, now: Timestamp) {
    if fields.get("id").is_none_or(|id| id == "") {
        // The same line gets the same id each time.
        fields.sort_keys();
        let digest = text::digest(Value::Object(fields.clone()).to_string());
        fields.insert("id".to_owned(), format!("bd-{}", &digest[..12]).into());
    }
    let time = ["created_at", "updated_at"].iter().find_map(|key| fields.get(*key).cloned());
    let time = time.unwrap_or_else(|| now.to_string().into());
    or_default(fields, "created_at", time.clone());
    or_default(fields, "updated_at", time);
    or_default(fields, "status", status::OPEN.into());
    or_default(fields, "priority", 0.into());
    or_default(fields, "issue_type", "task".into());
    let id = fields["id"].clone();
    let edges = fields.get_mut("dependencies").and_then(Value::as_array_mut);
    for edge in edges.into_iter().flatten().filter_map(Value::as_object_mut) {
        or_default(edge, "issue_id", id.clone());
        or_default(edge, "type", edge::BLOCKS.into());
    }
}

fn or_default(fields: &mut Map<String, Value>, key: &str, default: Value) {
    if fields.get(key).is_none_or(|value| value.is_null() || value == "") {
        fields.insert(key.to_owned(), default);
    }
}
