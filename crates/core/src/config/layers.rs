//! Reading one settings file, and laying several over each other.

use serde_json::Value;

use super::Config;
use crate::{Error, Result, yaml};

/// The keys that one file sets.
#[derive(Clone, Debug, Default)]
pub struct Layer(Value);

impl Layer {
    /// Reads YAML or JSON. `file` is for messages.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        // The typed reading keeps `3.10` and `no` as the words that were written; the untyped
        // one tells which keys were written at all.
        let Some(config) = yaml::parse::<Option<Config>>(file, text)? else {
            return Ok(Self::default());
        };
        let written = yaml::parse::<Value>(file, text)?;
        Ok(Self(only_written(serde_json::to_value(config)?, &written)))
    }

    /// The value at a path of keys, if this file sets it.
    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.0, |value, key| value.get(key))
    }
}

/// Later layers win, key by key. A list replaces the one below it, except that hooks add up:
/// a repository must not switch off the user's own.
pub fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Result<Config> {
    let mut merged = Value::Object(serde_json::Map::new());
    let mut hooks = Vec::new();
    for layer in layers.into_iter().filter(|layer| layer.0.is_object()) {
        hooks.extend(layer.0["hooks"].as_array().into_iter().flatten().cloned());
        overlay(&mut merged, &layer.0);
    }
    merged["hooks"] = Value::Array(hooks);
    let config: Config = serde_json::from_value(merged)?;
    check(&config)?;
    Ok(config)
}

fn only_written(typed: Value, written: &Value) -> Value {
    let (Value::Object(typed), Value::Object(written)) = (&typed, written) else { return typed };
    let kept = typed.iter().filter_map(|(key, value)| {
        let written = written.get(key).filter(|written| !written.is_null() || value.is_object())?;
        let nothing = Value::Object(serde_json::Map::new());
        let written = if written.is_null() { &nothing } else { written };
        Some((key.clone(), only_written(value.clone(), written)))
    });
    Value::Object(kept.collect())
}

fn overlay(below: &mut Value, above: &Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                overlay(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above.clone(),
    }
}

const ACTORS: &[(&str, &[&str])] = &[
    ("plan", &["scopist", "codebase_analyst", "criteria_writer", "contrarian", "generator"]),
    ("refuel", &["decomposer", "navigator", "structuralist", "recon", "contrarian"]),
    ("fly", &["implementer", "reviewer", "verifier"]),
    ("land", &["curator"]),
];

/// What the types cannot say.
fn check(config: &Config) -> Result<()> {
    for (workflow, roles) in &config.actors {
        let Some((_, known)) = ACTORS.iter().find(|(name, _)| name == workflow) else {
            let workflows = ACTORS.iter().map(|(name, _)| *name);
            return Err(unknown_key("actors", workflow, workflows));
        };
        if let Some(role) = roles.keys().find(|role| !known.contains(&role.as_str())) {
            return Err(unknown_key(&format!("actors.{workflow}"), role, known.iter().copied()));
        }
    }
    let runtime = &config.runtime;
    for (key, minutes) in
        [("timeoutMinutes", runtime.timeout_minutes), ("silenceMinutes", runtime.silence_minutes)]
    {
        if minutes.is_some_and(|minutes| !(minutes > 0.0 && minutes < 1e6)) {
            return Err(Error::failed(format!("`runtime.{key}` must be a number above 0"))
                .hint("Remove it to get the default"));
        }
    }
    let inside =
        config.validation.project_root.iter().map(|path| ("validation.project_root", path));
    let inside =
        inside.chain(config.workspace.env_files.iter().map(|f| ("workspace.env_files", f)));
    for (key, path) in inside {
        if !crate::scope::stays_inside(path) {
            return Err(Error::failed(format!("`{key}` names `{path}`, outside the repository"))
                .hint("Give a path relative to the top of the repository, without `..`"));
        }
    }
    Ok(())
}

fn unknown_key<'a>(parent: &str, key: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let nearest = crate::text::nearest(key, known).unwrap_or_default();
    Error::failed(format!("Unknown key `{key}` under `{parent}`"))
        .hint(format!("Did you mean `{nearest}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(texts: &[&str]) -> Result<Config> {
        let layers: Result<Vec<_>> = texts.iter().map(|text| Layer::parse("f", text)).collect();
        merge(&layers?)
    }

    #[test]
    fn later_files_win_key_by_key_and_hooks_add_up() {
        let config = load(&[
            "validation: {test_cmd: [a], lint_cmd: [b]}\nhooks: [{event: after-agent-run, run: x}]",
            "{\n\t\"validation\": {\"test_cmd\": [\"c\"]},\n\t\"hooks\": []\n}",
        ])
        .unwrap();
        assert_eq!(config.validation.test_cmd.to_string(), "c");
        assert_eq!(config.validation.lint_cmd.to_string(), "b");
        assert_eq!(config.hooks.len(), 1);
    }

    #[test]
    fn words_stay_as_they_were_written() {
        let text = "\u{feff}validation:\r\n  test_cmd: [tox, -e, 3.10, true]\r\n  lint_cmd: a && b\r\n\
                    agent_providers:\r\n  x:\r\n    env: {N: 01, ON: no}\r\n";
        let config = load(&[text]).unwrap();
        assert_eq!(config.validation.test_cmd.words(), ["tox", "-e", "3.10", "true"]);
        assert_eq!(config.validation.lint_cmd.words(), ["sh", "-c", "a && b"]);
        assert_eq!(config.agent_providers["x"].env["N"], "01");
        assert_eq!(config.agent_providers["x"].env["ON"], "no");
    }

    #[test]
    fn empty_files_and_sections_set_nothing() {
        let base = "validation: {test_cmd: [a]}";
        for empty in ["", "# only a comment\n", "validation:\n  # test_cmd: [b]\n", "hooks:\n"] {
            assert_eq!(load(&[base, empty]).unwrap().validation.test_cmd.to_string(), "a");
        }
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_line_and_the_nearest_one() {
        let error = load(&["project_type: rust\nvalidation:\n  tset_cmd: [a]\n"]).unwrap_err();
        assert_eq!(error.to_string(), "Unknown key `tset_cmd` in `f`, line 3");
        assert_eq!(error.hint.unwrap(), "Did you mean `test_cmd`?");
        let error = load(&["actors: {fly: {implementor: {provider: x}}}"]).unwrap_err();
        assert_eq!(error.hint.unwrap(), "Did you mean `implementer`?");
    }
}
