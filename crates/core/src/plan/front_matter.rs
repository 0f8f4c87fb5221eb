//! The YAML between two `---` lines at the top of a document.

use std::fmt;

use serde::de::{self, DeserializeOwned, Deserializer, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::document::Fault;
use crate::{Result, yaml};

pub(super) struct FrontMatter<'a> {
    file: &'a str,
    /// From the top of the file, so that errors name the right line. Empty when there are no keys.
    yaml: String,
}

impl<'a> FrontMatter<'a> {
    /// The front matter, and the text after it.
    pub(super) fn split<'t>(file: &'a str, text: &'t str) -> Result<(Self, &'t str)> {
        let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some((line.trim_end(), *end - line.len()..*end))
        });
        let Some(("---", open)) = lines.find(|(line, _)| !line.is_empty()) else {
            return Ok((Self { file, yaml: String::new() }, text));
        };
        let above = text[..open.start].matches('\n').count();
        let Some((_, close)) = lines.find(|(line, _)| ["---", "..."].contains(line)) else {
            let cause = "The front matter that opens here never closes";
            return Err(Fault::new(above + 1, cause, "End it with a line of `---`").in_file(file));
        };
        let yaml = "\n".repeat(above + 1) + &text[open.end..close.start];
        Ok((Self { file, yaml }, &text[close.end..]))
    }

    pub(super) fn read<T: DeserializeOwned + Default>(&self) -> Result<T> {
        yaml::parse::<Option<T>>(self.file, &self.yaml).map(Option::unwrap_or_default)
    }

    /// A line for each key that has a value and is not `known`. A slip for a known key is an error,
    /// since a dependency would go unnoticed.
    pub(super) fn others(&self, known: &[&str]) -> Result<String> {
        let mut lines = Vec::new();
        for (key, value) in self.read::<Map<String, Value>>()? {
            let dashed = key.replace('_', "-");
            if known.contains(&dashed.as_str()) {
                continue;
            }
            let lower = dashed.to_lowercase();
            let is_near = |known: &&&str| {
                known.len() > 8 && (strsim::osa_distance(known, &lower) <= 2)
                    || known.starts_with("depend") && lower.starts_with("depend")
            };
            if let Some(meant) = known.iter().find(is_near) {
                let line = self.yaml.lines().position(|line| line.starts_with(&key)).unwrap_or(0);
                let (cause, hint) =
                    (format!("Unknown key `{key}`"), format!("Did you mean `{meant}`?"));
                return Err(Fault::new(line + 1, cause, hint).in_file(self.file));
            }
            lines.extend(
                Some(plain(&value)).filter(|v| !v.is_empty()).map(|v| format!("{key}: {v}")),
            );
        }
        Ok(lines.join("\n"))
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join(", "),
        _ => value.to_string(),
    }
}

/// A value that YAML reads as this very text.
pub(super) fn scalar(text: &str) -> String {
    let is_keyword = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"]
        .contains(&text.to_lowercase().as_str());
    if text.starts_with(char::is_alphabetic) && crate::ids::is_safe_name(text) && !is_keyword {
        return text.to_owned();
    }
    Value::from(text).to_string()
}

pub(super) fn list(texts: &[String]) -> String {
    format!("[{}]", texts.iter().map(|text| scalar(text)).collect::<Vec<_>>().join(", "))
}

/// Reads a list of names, or one line of them with commas between.
pub(super) fn names<'de, D: Deserializer<'de>>(yaml: D) -> Result<Vec<String>, D::Error> {
    yaml.deserialize_any(Names)
}

struct Names;

impl<'de> Visitor<'de> for Names {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of names, such as `[first, second]`")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<Self::Value, E> {
        let names = line.split(',').map(str::trim).filter(|name| !super::blocks::says_none(name));
        Ok(names.map(str::to_owned).collect())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect()
    }
}
