//! The script's format, and the choice of a scene.
//!
//! In the strings of `when` and `steps`, `{{key}}` stands for that key of the prompt's
//! `_meta.maverick`. It is replaced as it is, also in a line for the shell. Other braces stay.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// A prompt's `_meta.maverick`.
pub(crate) type Meta = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Script {
    #[serde(default)]
    pub transport: Transport,
    #[serde(default = "yes")]
    pub load_session: bool,
    scenes: Vec<Scene>,
}

/// The kind of MCP server that the agent takes.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transport {
    #[default]
    Http,
    Stdio,
}

/// A [`When`] and its [`Step`]s, with their placeholders.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scene {
    #[serde(default = "always")]
    when: Value,
    steps: Value,
}

/// All that is given must hold. Paths are relative to the session's folder.
#[derive(Deserialize)]
struct When {
    prompt_contains: Option<String>,
    file_exists: Option<PathBuf>,
    file_missing: Option<PathBuf>,
    #[serde(default)]
    file_contains: BTreeMap<PathBuf, String>,
    /// 1 for the process's first prompt.
    turn: Option<u64>,
    /// Every other key must equal the prompt's. An absent key equals `null`.
    #[serde(flatten)]
    meta: Meta,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Step {
    Say(String),
    /// Asks for permission to edit, and writes only if it is given.
    Write(Edit),
    Append(Edit),
    /// Asks for permission to execute, runs a line for the shell, and says its output.
    Shell(String),
    /// The same without asking.
    Unasked(String),
    /// Calls a tool of the MCP server `maverick`, and says the answer.
    Call {
        tool: String,
        #[serde(default)]
        arguments: Map<String, Value>,
    },
    /// Calls whichever `submit_*` tool the server lists.
    Submit(Map<String, Value>),
    /// Submits `details` for the prompt's `units`, each taken from its id or else from `*`.
    /// `{{unit}}` stands for the id.
    SubmitDetails(BTreeMap<String, Map<String, Value>>),
    /// Milliseconds.
    Pause(u64),
    /// Connects to `host:port`, sends a line of `{meta, prompt, cwd, pid}`, and waits for a line
    /// or for the connection's end. If the line is an array, those steps play next.
    Meet(String),
    Usage(Spent),
    /// Answers the prompt with this JSON-RPC error.
    Fail {
        code: i32,
        message: String,
        data: Option<Value>,
    },
    /// Ends the process without answering.
    Exit(i32),
    /// Waits until the turn is cancelled.
    Hang,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Edit {
    pub path: PathBuf,
    pub content: String,
}

/// Added to the turn's tokens and to the session's cost.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Spent {
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

/// What a scene is chosen by.
pub(crate) struct Cue {
    pub meta: Meta,
    pub prompt: String,
    pub cwd: PathBuf,
    pub turn: u64,
}

impl Script {
    /// Reads a script and checks all of it, so that a mistake shows before any scene plays.
    pub(crate) fn load(path: &Path) -> io::Result<Self> {
        let invalid = |place: &str, error: serde_json::Error| {
            let message = format!("Cannot read the script `{}`{place}: {error}", path.display());
            io::Error::new(io::ErrorKind::InvalidData, message)
        };
        let script: Self =
            serde_json::from_slice(&fs_err::read(path)?).map_err(|error| invalid("", error))?;
        for (scene, number) in script.scenes.iter().zip(1..) {
            let checked =
                When::deserialize(&scene.when).and(Vec::<Step>::deserialize(&scene.steps));
            checked.map_err(|error| invalid(&format!(", scene {number}"), error))?;
        }
        Ok(script)
    }

    /// The steps of the first scene that matches.
    pub(crate) fn steps(&self, cue: &Cue) -> io::Result<Option<Vec<Step>>> {
        for scene in &self.scenes {
            if read::<When>(&scene.when, &cue.meta)?.holds(cue) {
                return read(&scene.steps, &cue.meta).map(Some);
            }
        }
        Ok(None)
    }
}

impl When {
    fn holds(&self, cue: &Cue) -> bool {
        let contains = |(path, text): (&PathBuf, &String)| {
            fs_err::read_to_string(cue.cwd.join(path)).is_ok_and(|content| content.contains(text))
        };
        self.meta.iter().all(|(key, value)| cue.meta.get(key).unwrap_or(&Value::Null) == value)
            && self.turn.is_none_or(|turn| turn == cue.turn)
            && self.prompt_contains.iter().all(|text| cue.prompt.contains(text))
            && self.file_exists.iter().all(|path| cue.cwd.join(path).exists())
            && self.file_missing.iter().all(|path| !cue.cwd.join(path).exists())
            && self.file_contains.iter().all(contains)
    }
}

/// Reads a value with its placeholders filled.
pub(crate) fn read<T: DeserializeOwned>(value: &Value, meta: &Meta) -> io::Result<T> {
    Ok(serde_json::from_value(fill(value, meta))?)
}

pub(crate) fn fill(value: &Value, meta: &Meta) -> Value {
    match value {
        Value::String(text) => fill_text(text, meta).into(),
        Value::Array(values) => values.iter().map(|value| fill(value, meta)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (fill_text(key, meta), fill(value, meta))).collect()
        }
        _ => value.clone(),
    }
}

fn fill_text(text: &str, meta: &Meta) -> String {
    let mut filled = String::new();
    for piece in text.split_inclusive("}}") {
        let placeholder = piece.strip_suffix("}}").and_then(|piece| piece.rsplit_once("{{"));
        match placeholder.and_then(|(before, key)| Some((before, meta.get(key)?))) {
            None | Some((_, Value::Null)) => filled.push_str(piece),
            Some((before, Value::String(value))) => filled.extend([before, value]),
            Some((before, value)) => filled.extend([before, &value.to_string()]),
        }
    }
    filled
}

fn yes() -> bool {
    true
}

fn always() -> Value {
    Map::new().into()
}
