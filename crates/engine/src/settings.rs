//! A project's settings, read from the user's own file and the checkout, never from a workspace.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use maverick_core::config::{self, Config, Layer, SandboxBackend};
use maverick_core::consent::{self, Grants};
use maverick_core::flow::FlowGate;
use maverick_core::{Environment, Error, ErrorKind, Provider, Result, text};
use serde_json::{Map, Value};

use crate::checkout::{Checkout, read_text};
use crate::{Project, lock};

/// People write this one.
pub(crate) const YAML: &str = "maverick.yaml";
/// Commands write this one.
pub(crate) const JSON: &str = ".maverick/config.json";

pub(crate) struct Settings {
    pub(crate) config: Config,
    /// The user's own settings alone.
    pub(crate) own: Config,
    providers: Vec<Provider>,
    root: PathBuf,
}

type Texts = [Option<String>; 3];

/// The last settings that were parsed, beside the text that they came from.
#[derive(Default)]
pub(crate) struct SettingsCache(Mutex<Option<(Texts, Arc<Settings>)>>);

impl Settings {
    /// The installed ones come first.
    pub(crate) fn providers(&self, env: &Environment) -> Vec<Provider> {
        let mut providers = self.providers.clone();
        // A provider's own files come from the checkout: a workspace's copy is the agent's to edit.
        for word in providers.iter_mut().flat_map(|provider| &mut provider.command) {
            if word.contains(['/', '.']) && self.root.join(&*word).is_file() {
                *word = self.root.join(&*word).display().to_string();
            }
        }
        providers.sort_by_cached_key(|provider| {
            self.config.runtime.trusts(&provider.name)
                && maverick_agents::locate(provider, env).is_none()
        });
        providers
    }

    pub(crate) fn backend(&self) -> SandboxBackend {
        self.own.sandbox.backend.unwrap_or_default()
    }
}

impl Project {
    /// The settings as the files stand now, whether or not the user has allowed them.
    pub(crate) fn read_settings(&self) -> Result<Arc<Settings>> {
        let (checkout, own) = (self.checkout()?, self.shared.home.config());
        let own_name = own.display().to_string();
        let texts = [
            read_text(&own_name, std::fs::File::open(&own))?,
            checkout.read(YAML)?,
            checkout.read(JSON)?,
        ];
        let mut cache = lock(&self.settings.0);
        match &*cache {
            Some((known, settings)) if *known == texts && settings.root == self.root() => {
                Ok(settings.clone())
            }
            _ => {
                let settings = Arc::new(parse(self.root(), [&own_name, YAML, JSON], &texts)?);
                Ok(cache.insert((texts, settings)).1.clone())
            }
        }
    }

    /// What the repository's settings grant, beyond the user's own.
    pub(crate) fn grants(&self, settings: &Settings) -> Result<Grants> {
        let mut grants = consent::repository_grants(&settings.config, &settings.own);
        if let Some(hooks) = grants.get_mut(consent::HOOKS) {
            hooks.push_str(&hook_scripts(&self.checkout()?, &settings.config));
        }
        if settings.backend() == SandboxBackend::Off {
            for flow in self.read_flows()? {
                for gate in &flow.gates {
                    if let FlowGate::Command { name, run } = gate {
                        grants.insert(format!("flows.{}.{name}", flow.name), run.to_string());
                    }
                }
            }
        }
        Ok(grants)
    }

    pub(crate) fn pending_grants(&self, settings: &Settings) -> Result<Grants> {
        Ok(consent::pending(&self.grants(settings)?, &self.store.read(|db| db.allowed())?))
    }

    pub(crate) fn require_consent(&self, settings: &Settings) -> Result<()> {
        let pending = self.pending_grants(settings)?;
        if pending.is_empty() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::NeedsConsent, "This repository's settings wait for your consent")
            .cause(format!("New or changed: {}", text::quoted(pending.keys())))
            .hint("Read and allow them with `maverick allow`"))
    }

    /// Changes `.maverick/config.json`, and keeps whatever else is in it. The grants named in
    /// `made` come from this person's own command, so they are allowed at once.
    pub(crate) fn edit_config(&self, made: &[String], edit: impl FnOnce(&mut Value)) -> Result<()> {
        let _editing = lock(&self.editing_config);
        self.read_settings()?;
        let checkout = self.checkout()?;
        let json: Option<Value> =
            maverick_core::yaml::parse(JSON, &checkout.read(JSON)?.unwrap_or_default())?;
        let mut json = json.unwrap_or_else(|| Value::Object(Map::new()));
        edit(&mut json);
        checkout.write(JSON, &format!("{json:#}\n"))?;
        let grants = self.grants(&*self.read_settings()?)?;
        self.store.write(|db| {
            let mut allowed = db.allowed()?;
            for key in made {
                match grants.get(key) {
                    Some(value) => allowed.insert(key.clone(), text::digest(value)),
                    None => allowed.remove(key),
                };
            }
            db.put_allowed(&allowed)
        })
    }
}

/// The user's own settings, with no project's on top.
pub(crate) fn own_config(home: &crate::Home) -> Result<Config> {
    let name = home.config().display().to_string();
    let text = read_text(&name, std::fs::File::open(home.config()))?;
    config::merge([&Layer::parse(&name, &text.unwrap_or_default())?])
}

fn parse(root: PathBuf, names: [&str; 3], texts: &Texts) -> Result<Settings> {
    let mut layers = Vec::new();
    for (name, text) in names.into_iter().zip(texts) {
        let layer = Layer::parse(name, text.as_deref().unwrap_or_default())?;
        if !layers.is_empty() && layer.get(&["sandbox", "backend"]).is_some() {
            return Err(Error::refused(format!("`{name}` sets `sandbox.backend`")).hint(format!(
                "Only your own settings can choose the sandbox: move it to `{}`",
                names[0]
            )));
        }
        layers.push(layer);
    }
    let config = config::merge(&layers)?;
    let providers = maverick_agents::providers(&config)?;
    Ok(Settings { own: config::merge(&layers[..1])?, config, providers, root })
}

/// A hook runs unconfined, so an edit to a script that it names needs consent too.
fn hook_scripts(checkout: &Checkout, config: &Config) -> String {
    const SCRIPTS: &[&str] = &["sh", "bash", "js", "mjs", "cjs", "ts", "py", "rb", "pl"];
    let words = config.hooks.iter().flat_map(|hook| hook.run.words()).flat_map(|word| {
        let quoted = word.split(['"', '\'']);
        quoted.chain(word.split(|c: char| c.is_whitespace() || ";&|<>()".contains(c)))
    });
    let lines = words.collect::<BTreeSet<_>>().into_iter().filter_map(|word| {
        let path = checkout.path(word);
        let file = path.metadata().ok().filter(|file| file.is_file() && !word.starts_with('/'))?;
        let is_script = path.extension().is_some_and(|found| SCRIPTS.iter().any(|s| found == *s));
        let content = (is_script || file.mode() & 0o111 != 0).then(|| fs_err::read(&path))?.ok()?;
        Some(format!("\nwith `{word}` as it is now ({})", &text::digest(content)[..16]))
    });
    lines.collect()
}
