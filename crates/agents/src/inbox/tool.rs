//! The tools that an agent calls, and the schemas that describe them.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use maverick_core::{Error, Result};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceConstValue};
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// A tool in the inbox.
#[derive(Clone)]
pub struct Tool {
    pub(crate) spec: Spec,
    pub(crate) handler: Arc<dyn Fn(Value) -> BoxFuture<'static, Result<String>> + Send + Sync>,
}

/// The one tool through which a run hands in its result. A second call replaces the first.
#[derive(Clone)]
pub struct Submit {
    pub(crate) spec: Spec,
    pub(crate) check: Arc<Check>,
}

type Check = dyn Fn(&Value) -> Result<()> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) schema: Arc<Map<String, Value>>,
    pub(crate) read_only: bool,
}

impl Tool {
    /// An error from the handler goes back to the agent with its hint.
    pub fn new<
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<String>> + Send + 'static,
    >(
        name: &'static str,
        description: &'static str,
        handler: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self {
        let handler = Arc::new(move |arguments: Value| {
            let call = parse(&arguments).map(&handler);
            async move { call?.await }.boxed()
        });
        Self { spec: Spec::of::<A>(name, description), handler }
    }

    /// Tells agents that the tool changes nothing.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.spec.read_only = true;
        self
    }
}

impl Submit {
    /// What fails the check goes back to the agent, which can mend it in the same turn.
    pub fn new<A: DeserializeOwned + JsonSchema>(
        name: &'static str,
        description: &'static str,
        check: impl Fn(&A) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        // It changes no file, and some agents' read-only modes hide tools that do.
        let spec = Spec { read_only: true, ..Spec::of::<A>(name, description) };
        Self { spec, check: Arc::new(move |arguments| check(&parse(arguments)?)) }
    }
}

impl Spec {
    fn of<A: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        let settings = SchemaSettings::draft07()
            .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None))
            .with_transform(ReplaceConstValue::default());
        let mut schema = settings.into_generator().into_root_schema_for::<A>();
        schemars::transform::Transform::transform(&mut RecursiveTransform(simplify), &mut schema);
        let mut schema = std::mem::take(schema.ensure_object());
        schema.insert("type".into(), json!("object"));
        schema.entry("properties").or_insert(json!({}));
        Self { name, description, schema: Arc::new(schema), read_only: false }
    }

    pub(crate) fn takes(&self, argument: &str) -> bool {
        self.schema["properties"].get(argument).is_some()
    }
}

/// Keeps to what every model's API takes: one type a value, and no `null`, since an optional
/// field can be left out.
fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    for union in ["anyOf", "oneOf"] {
        let Some(Value::Array(mut branches)) = schema.remove(union) else { continue };
        branches.retain(|branch| branch["type"] != "null");
        if let [Value::Object(only)] = &mut branches[..] {
            let outer = std::mem::replace(schema, std::mem::take(only));
            schema.extend(outer);
        }
        if branches.len() > 1 {
            schema.insert("anyOf".into(), branches.into());
        }
    }
    merge_words(schema);
    for list in ["type", "enum"] {
        if let Some(Value::Array(values)) = schema.get_mut(list) {
            values.retain(|value| !value.is_null() && (list == "enum" || value != "null"));
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".into(), only.clone());
    }
    schema.retain(|key, value| !matches!(key.as_str(), "title" | "format") && !value.is_null());
}

/// An enum whose variants have comments comes as a union of single words.
fn merge_words(schema: &mut Map<String, Value>) {
    let Some(Value::Array(branches)) = schema.get("anyOf").or(schema.get("oneOf")) else { return };
    if !branches.iter().all(|branch| branch["type"] == "string" && branch["enum"].is_array()) {
        return;
    }
    let words = branches.iter().filter_map(|branch| branch["enum"].as_array()).flatten();
    let words: Vec<Value> = words.cloned().collect();
    let meanings = branches.iter().filter_map(|branch| {
        Some(format!("{}: {}", branch["enum"][0], branch["description"].as_str()?))
    });
    let own = schema.get("description").and_then(Value::as_str).map(str::to_owned);
    let description = own.into_iter().chain(meanings).collect::<Vec<_>>().join("\n");
    schema.retain(|key, _| !key.ends_with("Of"));
    let merged =
        [("type", json!("string")), ("enum", json!(words)), ("description", json!(description))];
    schema.extend(merged.map(|(key, value)| (key.to_owned(), value)));
}

fn parse<A: DeserializeOwned>(arguments: &Value) -> Result<A> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let message = match error.path().to_string().as_str() {
            "." => "The arguments are wrong".to_owned(),
            path => format!("The argument `{path}` is wrong"),
        };
        Error::usage(message).cause(error.inner()).hint("Mend it and call the tool again")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Finding {
        /// How bad.
        severity: Option<Severity>,
        line: Option<u32>,
        title: Vec<Note>,
    }

    #[derive(JsonSchema)]
    #[schemars(rename_all = "lowercase")]
    #[expect(dead_code)]
    enum Severity {
        /// Blocks.
        Major,
        Minor,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Note {
        #[schemars(default)]
        format: Option<String>,
    }

    #[test]
    fn schemas_have_no_references_unions_or_nulls() {
        let note = json!({"type": "object", "properties": {"format": {"type": "string"}}});
        let severity = json!({
            "type": "string", "enum": ["minor", "major"],
            "description": "How bad.\n\"major\": Blocks.",
        });
        let expected = json!({
            "type": "object",
            "properties": {
                "severity": severity,
                "line": {"type": "integer", "minimum": 0},
                "title": {"type": "array", "items": note},
            },
            "required": ["title"],
        });
        assert_eq!(json!(*Spec::of::<Finding>("f", "").schema), expected);
    }
}
