//! A project's settings, read from the user's own file and the checkout, never from a workspace.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use maverick_core::config::{self, Config, Layer, SandboxBackend};
use maverick_core::consent::{self, Grants};
use maverick_core::flow::FlowGate;
use maverick_core::{Environment, Error, ErrorKind, Provider, Result, canonical_name, lock, text};
use serde_json::{Map, Value};

use crate::checkout::read_text;
use crate::workspaces::INCLUDE_FILE;
use crate::{Project, pins};

/// People write this one.
pub(crate) const YAML: &str = "maverick.yaml";
/// Commands write this one.
pub(crate) const JSON: &str = ".maverick/config.json";

pub(crate) struct Settings {
    pub(crate) config: Config,
    /// The user's own settings alone.
    pub(crate) own: Config,
    /// The patterns of `.worktreeinclude`.
    pub(crate) includes: Vec<String>,
    providers: Vec<Provider>,
    root: PathBuf,
    /// The three files, each with its name. Commands write the last.
    pub(crate) layers: Vec<(String, Layer)>,
}

type Texts = [Option<String>; 4];

/// The last settings that were parsed, beside the text that they came from.
#[derive(Default)]
pub(crate) struct SettingsCache(Mutex<Option<(Texts, Arc<Settings>)>>);

impl Settings {
    /// The installed ones come first.
    pub(crate) fn providers(&self, env: &Environment) -> Vec<Provider> {
        let mut providers = self.providers.clone();
        // A provider's own files come from the checkout: a workspace's copy is the agent's to edit.
        for provider in &mut providers {
            let files = self
                .files_of(&provider.name)
                .into_iter()
                .flat_map(|(_, files)| files)
                .collect::<Vec<_>>();
            for word in provider.command.iter_mut().filter(|word| files.contains(word)) {
                *word = self.root.join(&*word).display().to_string();
            }
        }
        providers.sort_by_cached_key(|provider| {
            self.config.runtime.trusts(&provider.name)
                && maverick_agents::locate(provider, env).is_none()
        });
        providers
    }

    /// The settings by which the repository gives a provider's command, each with the checkout's
    /// files that it names.
    fn files_of(&self, provider: &str) -> Vec<(String, Vec<String>)> {
        let is_it = |name: &&String| canonical_name(name) == provider;
        let (config, own) = (&self.config, &self.own);
        let commands = config.agent_providers.keys().filter(is_it).filter_map(|name| {
            let command = &config.agent_providers[name].command;
            let is_own = own.agent_providers.get(name).is_some_and(|own| own.command == *command);
            (!is_own).then(|| (format!("agent_providers.{name}.command"), command.words().to_vec()))
        });
        let bins = config
            .runtime
            .bins
            .iter()
            .filter(|(name, bin)| is_it(name) && own.runtime.bins.get(*name) != Some(bin));
        let bins = bins.map(|(name, bin)| (format!("runtime.bins.{name}"), vec![bin.clone()]));
        let is_here = |word: &String| {
            word.contains(['/', '.']) && !word.starts_with('/') && self.root.join(word).is_file()
        };
        commands
            .chain(bins)
            .map(|(key, words)| (key, words.into_iter().filter(is_here).collect()))
            .collect()
    }

    /// One list of the file that commands write, and the other file that holds `item` too, if one does.
    pub(crate) fn list_to_edit(&self, path: &[&str], item: &str) -> (Vec<String>, Option<&str>) {
        let holds =
            |layer: &Layer| layer.list(path).iter().any(|other| canonical_name(other) == item);
        let Some(((_, written), others)) = self.layers.split_last() else {
            return (Vec::new(), None);
        };
        let mut list = written.list(path);
        list.retain(|other| canonical_name(other) != item);
        (list, others.iter().find(|(_, layer)| holds(layer)).map(|(name, _)| name.as_str()))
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
            checkout.read(INCLUDE_FILE)?,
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

    /// For work that is under way. While a person is in the middle of an edit, and the files do
    /// not load, the last settings that did stay in force.
    pub(crate) fn settings_in_force(&self) -> Result<Arc<Settings>> {
        self.read_settings().or_else(|error| {
            lock(&self.settings.0).as_ref().map(|(_, last)| last.clone()).ok_or(error)
        })
    }

    /// What the repository's settings grant, beyond the user's own.
    pub(crate) fn grants(&self, settings: &Settings) -> Result<Grants> {
        let mut grants = consent::repository_grants(&settings.config, &settings.own);
        // Even the user's own hook may name a script that is this repository's.
        let scripts =
            pins::pin(&settings.root, pins::hook_scripts(&settings.root, &settings.config.hooks));
        if !scripts.is_empty() {
            grants
                .entry(consent::HOOKS.to_owned())
                .or_insert_with(|| consent::hooks(&settings.config))
                .push_str(&scripts);
        }
        for (key, files) in
            settings.providers.iter().flat_map(|provider| settings.files_of(&provider.name))
        {
            grants
                .entry(key)
                .and_modify(|command| command.push_str(&pins::pin(&settings.root, files)));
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
        if !settings.includes.is_empty() {
            let copied = format!("copies {} to agents", text::quoted(&settings.includes));
            grants.insert(INCLUDE_FILE.to_owned(), copied);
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
        let settings = self.read_settings()?;
        let mut grants = self.grants(&settings)?;
        // What the command took out of its own file is not allowed, whichever other file has it.
        let written = settings
            .layers
            .last()
            .map(|(_, layer)| config::merge([layer]))
            .transpose()?
            .unwrap_or_default();
        let written = consent::repository_grants(&written, &Config::default());
        grants.retain(|key, _| written.contains_key(key) || key == consent::CEILING);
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
    let lines = texts[3].iter().flat_map(|text| text.lines()).map(str::trim_end);
    let includes = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let includes = includes.map(str::to_owned).collect();
    let own = config::merge(&layers[..1])?;
    let layers = names.map(str::to_owned).into_iter().zip(layers).collect();
    Ok(Settings { own, config, includes, providers, root, layers })
}
