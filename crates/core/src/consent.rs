//! Which of a repository's settings grant power. A committed file grants nothing by itself:
//! each grant waits until this user has seen and allowed it, and again after it changes.

use std::collections::BTreeMap;

use crate::config::{Config, SandboxBackend};
use crate::{canonical_name, text};

/// What grants power, by setting, in the words that a person is shown.
pub type Grants = BTreeMap<String, String>;
/// The digest of what a person allowed, by setting. Values may be secret, and are not stored.
pub type Allowed = BTreeMap<String, String>;

pub const CEILING: &str = "runtime.maxPermission";
pub const HOOKS: &str = "hooks";

pub fn trust_key(provider: &str) -> String {
    format!("runtime.trusted.{}", canonical_name(provider))
}

pub fn auto_approve_key(flow: &str) -> String {
    format!("flows.autoApprove.{flow}")
}

/// The grants of `merged` that the user's `own` settings do not already make.
pub fn repository_grants(merged: &Config, own: &Config) -> Grants {
    let made_by_user = grants(own);
    let mut grants = grants(merged);
    grants.retain(|key, value| made_by_user.get(key) != Some(value));
    if merged.runtime.ceiling() > own.runtime.ceiling() {
        grants.insert(CEILING.to_owned(), merged.runtime.ceiling().to_string());
    }
    grants
}

/// The grants that still need the user's word.
pub fn pending(grants: &Grants, allowed: &Allowed) -> Grants {
    let mut pending = grants.clone();
    // A hook may be a veto, so the loss of the last one is a change like any other.
    if allowed.contains_key(HOOKS) {
        pending.entry(HOOKS.to_owned()).or_insert_with(|| "none any more".to_owned());
    }
    pending.retain(|key, value| allowed.get(key) != Some(&text::digest(&*value)));
    pending
}

/// Names exactly this list, so that a person allows what they saw.
pub fn fingerprint(grants: &Grants) -> String {
    text::digest(format!("{grants:?}"))
}

/// The hooks, as a person is shown them.
pub fn hooks(config: &Config) -> String {
    config
        .hooks
        .iter()
        .map(|hook| format!("{}: {}", hook.event, hook.run))
        .collect::<Vec<_>>()
        .join("\n")
}

fn grants(config: &Config) -> Grants {
    let mut grants = Grants::new();
    let mut grant = |key: String, value: String| {
        if !value.is_empty() {
            grants.insert(key, value);
        }
    };
    for provider in &config.runtime.trusted {
        grant(trust_key(provider), "may run here".to_owned());
    }
    for (provider, binary) in &config.runtime.bins {
        grant(format!("runtime.bins.{provider}"), binary.clone());
    }
    for (name, provider) in &config.agent_providers {
        let key = |part: &str| format!("agent_providers.{name}.{part}");
        grant(key("command"), provider.command.to_string());
        grant(key("permissions"), text::quoted(provider.permissions.iter().flatten()));
        for (variable, value) in &provider.env {
            grant(key(&format!("env.{variable}")), format!("`{value}`"));
        }
    }
    grant(HOOKS.to_owned(), hooks(config));
    let sandbox = &config.sandbox;
    grant("sandbox.network".to_owned(), if sandbox.network { "true" } else { "" }.to_owned());
    grant("sandbox.read".to_owned(), text::quoted(&sandbox.read));
    grant("sandbox.write".to_owned(), text::quoted(&sandbox.write));
    grant("sandbox.env".to_owned(), text::quoted(&sandbox.env));
    grant("workspace.env_files".to_owned(), text::quoted(&config.workspace.env_files));
    for flow in &config.flows.auto_approve {
        grant(auto_approve_key(flow), "approves its own gates".to_owned());
    }
    let notifications = &config.notifications;
    grant("notifications.server".to_owned(), text::quoted(&notifications.server));
    grant("notifications.topic".to_owned(), text::quoted(&notifications.topic));
    if sandbox.backend == Some(SandboxBackend::Off) {
        for (gate, command) in config.validation.commands() {
            grant(format!("validation.{gate}_cmd"), command.to_string());
        }
        for (name, command) in &config.commands {
            grant(format!("commands.{name}"), command.to_string());
        }
        grant("workspace.setup".to_owned(), config.workspace.setup.to_string());
        grant("workspace.teardown".to_owned(), config.workspace.teardown.to_string());
    }
    grants
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Layer, merge};

    fn of(own: &str, repository: &str) -> Grants {
        let layers = [own, repository].map(|text| Layer::parse("f", text).unwrap());
        repository_grants(&merge(&layers).unwrap(), &merge(&layers[..1]).unwrap())
    }

    fn allow(grants: &Grants) -> Allowed {
        grants.iter().map(|(key, value)| (key.clone(), text::digest(value))).collect()
    }

    fn keys(grants: &Grants) -> Vec<&str> {
        grants.keys().map(String::as_str).collect()
    }

    #[test]
    fn only_what_the_repository_adds_needs_consent() {
        let own = "runtime: {trusted: [claude]}";
        let repository = "runtime: {trusted: [claude-code, codex], maxPermission: full}\n\
                          validation: {test_cmd: [make]}";
        assert_eq!(keys(&of(own, repository)), [CEILING, "runtime.trusted.codex"]);
        assert!(of("", "runtime: {maxPermission: read-only}").is_empty());
    }

    #[test]
    fn without_a_sandbox_the_projects_commands_need_consent_too() {
        let grants = of("sandbox: {backend: off}", "validation: {test_cmd: [make]}");
        assert_eq!(keys(&grants), ["validation.test_cmd"]);
    }

    #[test]
    fn a_changed_or_removed_hook_asks_again() {
        let hook = |run: &str| of("", &format!("hooks: [{{event: before-agent-run, run: {run}}}]"));
        let allowed = allow(&hook("a"));
        assert!(pending(&hook("a"), &allowed).is_empty());
        assert_eq!(keys(&pending(&hook("b"), &allowed)), [HOOKS]);
        let removed = pending(&of("", ""), &allowed);
        assert_eq!(keys(&removed), [HOOKS]);
        assert!(pending(&of("", ""), &allow(&removed)).is_empty());
    }
}
