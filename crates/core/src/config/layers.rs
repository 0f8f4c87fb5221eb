//! Reading one settings file, and laying several over each other.

use serde_json::Value;

use super::Config;
use crate::{Error, Permission, Result, canonical_name, yaml};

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
        check_actors(&config, file, text)?;
        let written = yaml::parse::<Value>(file, text)?;
        Ok(Self(only_written(serde_json::to_value(config)?, &written)))
    }

    pub fn ceiling(&self) -> Option<Permission> {
        self.get(&["runtime", "maxPermission"])?.as_str()?.parse().ok()
    }

    /// The words of the list at a path of keys.
    pub fn list(&self, path: &[&str]) -> Vec<String> {
        let items = self.get(path).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(|item| item.as_str().map(str::to_owned)).collect()
    }

    /// The value at a path of keys, if this file sets it.
    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.0, |value, key| value.get(key))
    }
}

/// Lists that add up, so that no file switches off what another asks for.
const ADDED_UP: &[&str] =
    &["/hooks", "/runtime/trusted", "/flows/autoApprove", "/loop/protectedPaths"];

/// Later layers win, key by key, and a list replaces the one below it unless it adds up. The
/// first layer is the user's own; of the ceilings that the others set, the lowest holds.
pub fn merge<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Result<Config> {
    let mut merged = Value::Object(serde_json::Map::new());
    let mut ceilings = Vec::new();
    for (index, layer) in layers.into_iter().enumerate().filter(|(_, layer)| layer.0.is_object()) {
        let mut above = layer.0.clone();
        for list in ADDED_UP {
            if let (Some(Value::Array(below)), Some(Value::Array(above))) =
                (merged.pointer(list), above.pointer_mut(list))
            {
                above.retain(|item| !below.contains(item));
                above.splice(0..0, below.iter().cloned());
            }
        }
        if providers(&mut above).any(|provider| provider["default"] == true) {
            providers(&mut merged).for_each(|provider| provider["default"] = false.into());
        }
        overlay(&mut merged, &above);
        ceilings.extend(layer.ceiling().filter(|_| index > 0));
    }
    let mut config: Config = serde_json::from_value(merged)?;
    config.runtime.max_permission = ceilings.into_iter().min().or(config.runtime.max_permission);
    check(&config)?;
    Ok(config)
}

fn providers(layer: &mut Value) -> impl Iterator<Item = &mut Value> {
    layer
        .get_mut("agent_providers")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|all| all.values_mut())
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
            // A model and an effort belong to the provider that they were chosen for.
            let [old, new] =
                [&*below, above].map(|choice| choice.get("provider")?.as_str().map(canonical_name));
            if old.zip(new).is_some_and(|(old, new)| old != new) {
                below.retain(|key, _| !["model", "model_id", "effort"].contains(&key.as_str()));
            }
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

fn check_actors(config: &Config, file: &str, text: &str) -> Result<()> {
    let unknown = |key: &str, known: &[&str]| {
        let line = text.lines().position(|line| line.contains(key)).unwrap_or(0) + 1;
        let nearest = crate::text::nearest(key, known.iter().copied()).unwrap_or_default();
        Err(Error::failed(format!("Unknown key `{key}` in `{file}`, line {line}"))
            .hint(format!("Did you mean `{nearest}`?")))
    };
    for (workflow, roles) in &config.actors {
        let Some((_, known)) = ACTORS.iter().find(|(name, _)| name == workflow) else {
            return unknown(workflow, &ACTORS.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        };
        if let Some(role) = roles.keys().find(|role| !known.contains(&role.as_str())) {
            return unknown(role, known);
        }
    }
    Ok(())
}

/// What the types cannot say.
fn check(config: &Config) -> Result<()> {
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
    fn a_later_choice_of_provider_leaves_the_earlier_ones_settings_behind() {
        let own = "runtime: {stages: {build: {provider: codex, model: gpt}}}\nagent_providers: {claude: {default: true}}";
        let config = load(&[own, "runtime: {stages: {build: {provider: claude}}}\nagent_providers: {gemini: {default: true}}"]).unwrap();
        assert_eq!(config.runtime.stages[&crate::Stage::Build].model, None);
        assert_eq!(
            config.agent_providers.values().map(|p| p.default).collect::<Vec<_>>(),
            [false, true]
        );
    }

    #[test]
    fn trust_adds_up_and_the_repositorys_lowest_ceiling_holds() {
        let layer = |name: &str, ceiling: &str| {
            format!("runtime: {{trusted: [{name}], maxPermission: {ceiling}}}")
        };
        let config =
            load(&[&layer("a", "read-only"), &layer("b", "edit"), &layer("a", "full")]).unwrap();
        assert_eq!(
            (config.runtime.trusted.join(" "), config.runtime.ceiling()),
            ("a b".into(), Permission::Edit)
        );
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
