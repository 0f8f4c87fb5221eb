//! Who may run here: trust, the ceiling, and the user's consent to a repository's settings.

use std::path::PathBuf;

use maverick_core::consent::{self, Grants};
use maverick_core::{Error, Permission, Provider, Result, canonical_name, resolver, text};
use serde_json::{Value, json};

use crate::settings::YAML;
use crate::{Caller, Project};

const TRUSTED: &[&str] = &["runtime", "trusted"];

pub struct ProviderView {
    pub provider: Provider,
    /// Absent if it is not installed.
    pub binary: Option<PathBuf>,
    pub install_advice: Option<String>,
    pub trusted: bool,
    /// Whether this user has allowed the repository's trust in it.
    pub allowed: bool,
}

/// What waits for the user's word.
pub struct Consent {
    pub pending: Grants,
    pub fingerprint: String,
}

impl Project {
    pub fn providers(&self, caller: &Caller) -> Result<Vec<ProviderView>> {
        let (settings, env) = (self.read_settings()?, self.env_for(caller));
        let pending = self.pending_grants(&settings)?;
        let views = settings.providers(&env).into_iter().map(|provider| ProviderView {
            binary: maverick_agents::locate(&provider, &env),
            install_advice: maverick_agents::install_advice(&provider, &env),
            trusted: settings.config.runtime.trusts(&provider.name),
            allowed: !pending.contains_key(&consent::trust_key(&provider.name)),
            provider,
        });
        Ok(views.collect())
    }

    pub fn ceiling(&self) -> Result<Permission> {
        Ok(self.read_settings()?.config.runtime.ceiling())
    }

    pub fn trust(&self, name: &str, ceiling: Option<Permission>, caller: &Caller) -> Result<()> {
        let settings = self.read_settings()?;
        let name = resolver::find(&settings.providers(&self.env_for(caller)), name)?.name.clone();
        let (mut trusted, _) = settings.list_to_edit(TRUSTED, &name);
        trusted.push(name.clone());
        let written = settings
            .layers
            .iter()
            .find(|(file, _)| file == YAML)
            .and_then(|(_, layer)| layer.ceiling());
        if let Some(lower) = written.filter(|written| ceiling > Some(*written)) {
            return Err(Error::refused(format!("`{YAML}` holds the ceiling at `{lower}`"))
                .hint("Change or remove `runtime.maxPermission` there"));
        }
        let made = [consent::trust_key(&name)]
            .into_iter()
            .chain(ceiling.map(|_| consent::CEILING.to_owned()));
        self.edit_config(&made.collect::<Vec<_>>(), |config| {
            set(config, TRUSTED, json!(trusted));
            ceiling.inspect(|ceiling| set(config, &["runtime", "maxPermission"], json!(ceiling)));
        })
    }

    pub fn untrust(&self, name: &str, caller: &Caller) -> Result<()> {
        let settings = self.read_settings()?;
        let name = canonical_name(name);
        if !settings.config.runtime.trusts(name) {
            resolver::find(&settings.providers(&self.env_for(caller)), name)?;
        }
        let (trusted, elsewhere) = settings.list_to_edit(TRUSTED, name);
        self.edit_config(&[consent::trust_key(name)], |config| {
            set(config, TRUSTED, json!(trusted))
        })?;
        elsewhere.map_or(Ok(()), |file| Err(still_set(file, "runtime.trusted", name)))
    }

    pub fn consent(&self) -> Result<Consent> {
        let pending = self.pending_grants(&*self.read_settings()?)?;
        Ok(Consent { fingerprint: consent::fingerprint(&pending), pending })
    }

    /// Allows what is pending, provided that it is still what the person was shown.
    pub fn allow(&self, fingerprint: &str) -> Result<()> {
        let grants = self.grants(&*self.read_settings()?)?;
        self.store.write(|db| {
            if consent::fingerprint(&consent::pending(&grants, &db.allowed()?)) != fingerprint {
                return Err(Error::refused("The settings have changed since you saw them")
                    .hint("Run `maverick allow` again"));
            }
            db.put_allowed(
                &grants.iter().map(|(key, value)| (key.clone(), text::digest(value))).collect(),
            )
        })
    }
}

/// Sets a nested key, and makes the objects above it.
pub(crate) fn set(config: &mut Value, path: &[&str], value: Value) {
    *path.iter().fold(config, |object, key| &mut object[*key]) = value;
}

/// For a command that takes back what a file of the person's own still says.
pub(crate) fn still_set(file: &str, key: &str, item: &str) -> Error {
    Error::failed(format!("`{file}` still lists `{item}` under `{key}`"))
        .hint("Remove it there; commands do not edit that file")
}
