//! The providers that a project can use, and where they are installed.

use std::path::{Path, PathBuf};

use maverick_core::config::{Config, ProviderConfig};
use maverick_core::{
    Environment, Error, Permission, Protocol, Provider, Result, canonical_name, text,
};

use crate::builtin::{self, BUILT_IN};

/// The built-in providers and then the custom ones, with the settings applied.
pub fn providers(config: &Config) -> Result<Vec<Provider>> {
    let mut all: Vec<Provider> = BUILT_IN.iter().map(|built_in| built_in.provider()).collect();
    for (name, settings) in &config.agent_providers {
        match all.iter_mut().find(|provider| provider.name == canonical_name(name)) {
            Some(provider) => adjust(provider, settings)?,
            None => all.push(custom(name, settings)?),
        }
    }
    for (name, program) in &config.runtime.bins {
        named(&mut all, name, "runtime.bins")?.command[0].clone_from(program);
    }
    for (name, family) in &config.runtime.families {
        named(&mut all, name, "runtime.families")?.family = Some(family.clone());
    }
    Ok(all)
}

/// The provider's program: an absolute path, one under `~/`, or a name on that `PATH`.
pub fn locate(provider: &Provider, env: &Environment) -> Option<PathBuf> {
    let path = provider.env.get("PATH").filter(|path| !path.starts_with('$'));
    find_program(provider.command.first()?, path.map(String::as_str), env)
}

/// How to install a provider that is missing.
pub fn install_advice(provider: &Provider, env: &Environment) -> Option<String> {
    let install = provider.install.as_ref()?;
    let without_adapter = builtin::find(provider).and_then(|built_in| built_in.adapts);
    Some(match without_adapter.filter(|program| find_program(program, None, env).is_some()) {
        Some(program) if locate(provider, env).is_none() => {
            format!("`{program}` is installed, but its ACP adapter is not. {install}")
        }
        _ => install.clone(),
    })
}

/// Where the built-in providers keep this user's logins, settings and history.
pub fn login_paths(env: &Environment) -> Vec<PathBuf> {
    let mut paths: Vec<_> = BUILT_IN.iter().flat_map(|built_in| built_in.paths(env)).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn find_program(program: &str, path: Option<&str>, env: &Environment) -> Option<PathBuf> {
    let program = match program.strip_prefix("~/") {
        Some(rest) => env.home()?.join(rest),
        None => PathBuf::from(program),
    };
    if program.is_relative() && program.components().count() > 1 {
        return None;
    }
    // A relative folder would mean one in the workspace, which agents write.
    let folders = path.or(env.get("PATH")).unwrap_or_default().split(':');
    let folders: Vec<_> = folders.filter(|folder| Path::new(folder).is_absolute()).collect();
    which::which_in(program, Some(folders.join(":")), "/").ok()
}

fn adjust(provider: &mut Provider, settings: &ProviderConfig) -> Result<()> {
    let name = &provider.name;
    if settings.protocol != Protocol::Acp {
        return Err(Error::usage(format!("The built-in provider `{name}` speaks only ACP"))
            .hint("Give the plain command a name of its own under `agent_providers`"));
    }
    if let Some(levels) = &settings.permissions {
        if let Some(level) = levels.iter().find(|level| !provider.levels.contains(level)) {
            let (key, offered) =
                (format!("agent_providers.{name}"), text::quoted(&provider.levels));
            return Err(Error::usage(format!("Provider `{name}` cannot honour `{level}`"))
                .hint(format!("`{key}.permissions` may choose among {offered}")));
        }
        provider.levels.retain(|level| levels.contains(level));
    }
    if !settings.command.is_empty() {
        provider.command = settings.command.words().to_vec();
    }
    provider.env.extend(settings.env.clone());
    Ok(())
}

fn custom(name: &str, settings: &ProviderConfig) -> Result<Provider> {
    if settings.command.is_empty() {
        let nearest = text::nearest(name, BUILT_IN.iter().map(|built_in| built_in.name));
        let nearest = nearest.unwrap_or_default();
        return Err(Error::usage(format!(
            "Provider `{name}` is not built in and has no `command`"
        ))
        .hint(format!("Did you mean `{nearest}`? If not, set `agent_providers.{name}.command`")));
    }
    let mut levels = settings.permissions.clone().unwrap_or_else(|| match settings.protocol {
        Protocol::Acp => builtin::EVERY_LEVEL.to_vec(),
        Protocol::Command => vec![Permission::Full],
    });
    levels.sort();
    levels.dedup();
    Ok(Provider {
        name: name.to_owned(),
        command: settings.command.words().to_vec(),
        env: settings.env.clone(),
        protocol: settings.protocol,
        levels,
        family: None,
        recommended: [].into(),
        install: None,
    })
}

fn named<'a>(all: &'a mut [Provider], name: &str, key: &str) -> Result<&'a mut Provider> {
    let nearest = text::nearest(name, all.iter().map(|provider| provider.name.as_str()));
    let hint = format!("Did you mean `{}`?", nearest.unwrap_or_default());
    let found = all.iter_mut().find(|provider| provider.name == canonical_name(name));
    found.ok_or_else(|| Error::usage(format!("`{key}` names no provider `{name}`")).hint(hint))
}
