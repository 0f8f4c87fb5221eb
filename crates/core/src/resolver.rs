//! The one way from "a role is needed" to "this provider runs, with this much power".

use std::time::Duration;

use crate::bead::Bead;
use crate::config::{Choice, Config, Matcher};
use crate::{Error, Permission, Provider, Result, Role, Stage, canonical_name, text};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub role: Role,
    pub stage: Stage,
    pub flags: &'a Choice,
    pub bead: Option<&'a Bead>,
}

impl Request<'_> {
    /// For a run that no flag or route has a say in.
    pub fn plain(role: Role, stage: Stage) -> Self {
        static NO_FLAGS: Choice =
            Choice { provider: None, model: None, effort: None, permission: None };
        Self { role, stage, flags: &NO_FLAGS, bead: None }
    }
}

/// A run that is trusted, under the ceiling, and at a level that its provider can honour.
/// Only [`resolve`] makes one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resolved {
    pub role: Role,
    pub stage: Stage,
    pub provider: Provider,
    pub model: Option<Picked>,
    pub effort: Option<Picked>,
    pub permission: Permission,
    pub timeout: Duration,
}

/// A value, and the setting that it comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Picked {
    pub value: String,
    /// Absent for our own recommendation.
    pub setting: Option<String>,
}

/// The provider, model and effort that the settings choose, before any check.
pub struct Selection<'a> {
    pub provider: &'a Provider,
    /// The setting that names the provider, if one does.
    pub setting: Option<String>,
    pub model: Option<Picked>,
    pub effort: Option<Picked>,
    pub permission: Permission,
}

/// `providers` lists the installed ones first.
pub fn resolve(config: &Config, providers: &[Provider], request: &Request) -> Result<Resolved> {
    let Selection { provider, model, effort, permission, .. } = select(config, providers, request)?;
    check_trust(config, provider)?;
    check_ceiling(config, provider, permission)?;
    check_level(provider, permission)?;
    let actor = actor(config, request.role).and_then(|actor| actor.timeout);
    let timeout = match actor {
        Some(seconds) => Duration::from_secs(seconds.get().into()),
        None => Duration::from_secs_f64(config.runtime.timeout_minutes.unwrap_or(30.0) * 60.0),
    };
    let (role, stage, provider) = (request.role, request.stage, provider.clone());
    Ok(Resolved { role, stage, provider, model, effort, permission, timeout })
}

pub fn select<'a>(
    config: &Config,
    providers: &'a [Provider],
    request: &Request,
) -> Result<Selection<'a>> {
    let layers = layers(config, request);
    let named = layers.iter().find_map(|(key, choice)| Some((key, choice.provider.as_deref()?)));
    let provider = match named {
        Some((key, name)) => find(providers, name).map_err(|e| e.cause(format!("{key} names it")))?,
        None => providers.iter().find(|p| config.runtime.trusts(&p.name)).ok_or_else(|| {
            Error::refused("No agent is trusted in this repository")
                .hint("See what is installed with `maverick agent list`, then run `maverick agent trust PROVIDER`")
        })?,
    };
    // A model that was chosen for one provider means nothing to another.
    let fitting = || {
        layers.iter().filter(|(_, choice)| {
            choice.provider.as_deref().is_none_or(|name| canonical_name(name) == provider.name)
        })
    };
    let pick = |field: fn(&Choice) -> &Option<String>| {
        fitting().find_map(|(key, choice)| {
            Some(Picked { value: field(choice).clone()?, setting: Some(key.clone()) })
        })
    };
    let recommended = provider.recommended.get(&request.stage);
    let ours = |value: &String| Picked { value: value.clone(), setting: None };
    let own_default = config.agent_providers.iter().find_map(|(name, settings)| {
        let value =
            settings.default_model.clone().filter(|_| canonical_name(name) == provider.name)?;
        Some(Picked { value, setting: Some(format!("`agent_providers.{name}.default_model`")) })
    });
    let asked = layers.iter().find_map(|(_, choice)| choice.permission);
    Ok(Selection {
        provider,
        setting: named.map(|(key, _)| key.clone()),
        model: pick(|c| &c.model).or(own_default).or(recommended.map(|r| ours(&r.model))),
        effort: pick(|c| &c.effort).or(recommended.and_then(|r| r.effort.as_ref()).map(ours)),
        permission: match request.role {
            Role::Implementer => asked.unwrap_or(Permission::Edit),
            _ => Permission::ReadOnly,
        },
    })
}

pub fn find<'a>(providers: &'a [Provider], name: &str) -> Result<&'a Provider> {
    providers.iter().find(|provider| provider.name == canonical_name(name)).ok_or_else(|| {
        let nearest = text::nearest(name, providers.iter().map(|p| p.name.as_str()));
        Error::not_found(format!("There is no provider `{name}`")).hint(format!(
            "Did you mean `{}`? `maverick agent list` shows them all",
            nearest.unwrap_or_default()
        ))
    })
}

/// Everything that has a say, the strongest first, each with its name for messages.
fn layers(config: &Config, request: &Request) -> Vec<(String, Choice)> {
    let runtime = &config.runtime;
    let mut layers = vec![("a flag".to_owned(), request.flags.clone())];
    // Routes say who builds a bead. Its review stays with the reviewer.
    if let Some(bead) = request.bead.filter(|_| request.role == Role::Implementer)
        && let Some(index) = runtime.routes.iter().position(|route| matches(&route.matcher, bead))
    {
        let route = runtime.routes[index].clone();
        let (provider, model, effort) = (route.provider, route.model, route.effort);
        let choice = Choice { provider, model, effort, permission: route.permission };
        layers.push((format!("`runtime.routes[{index}]`"), choice));
    }
    if let Some(actor) = actor(config, request.role).cloned() {
        let (provider, model, effort) = (actor.provider, actor.model_id, actor.effort);
        let key = format!("`actors.{}.{}`", request.role.workflow(), request.role);
        layers.push((key, Choice { provider, model, effort, permission: None }));
    }
    // Unless told otherwise, whoever built a bead also fixes it.
    let inherited = (request.stage == Stage::Fix).then_some(Stage::Build);
    for stage in [request.stage].into_iter().chain(inherited) {
        if let Some(choice) = runtime.stages.get(&stage) {
            layers.push((format!("`runtime.stages.{stage}`"), choice.clone()));
        }
    }
    layers.push(("`runtime.default`".to_owned(), runtime.default.clone()));
    if let Some((name, _)) = config.agent_providers.iter().find(|(_, provider)| provider.default) {
        let choice = Choice { provider: Some(name.clone()), ..Choice::default() };
        layers.push((format!("`agent_providers.{name}.default`"), choice));
    }
    layers
}

fn actor(config: &Config, role: Role) -> Option<&crate::config::Actor> {
    config.actors.get(role.workflow())?.get(&role.to_string())
}

fn matches(matcher: &Matcher, bead: &Bead) -> bool {
    // Planned beads are all of type `task`, so a label may stand in for a type.
    let is = |kind: &String| bead.issue_type == *kind || bead.labels.contains(kind);
    matcher.issue_type.iter().all(is)
        && matcher.label.iter().chain(&matcher.labels).all(|label| bead.labels.contains(label))
        && matcher.complexity.as_ref().is_none_or(|wanted| {
            bead.work.complexity.as_ref().is_some_and(|its| its.eq_ignore_ascii_case(wanted))
        })
}

fn check_trust(config: &Config, provider: &Provider) -> Result<()> {
    let name = &provider.name;
    if config.runtime.trusts(name) {
        return Ok(());
    }
    Err(Error::refused(format!("Provider `{name}` is not trusted in this repository"))
        .hint(format!("Trust it with `maverick agent trust {name}`")))
}

fn check_ceiling(config: &Config, provider: &Provider, permission: Permission) -> Result<()> {
    let ceiling = config.runtime.ceiling();
    if permission <= ceiling {
        return Ok(());
    }
    Err(Error::refused(format!("Permission `{permission}` is above the ceiling, `{ceiling}`"))
        .hint(format!(
            "Ask for less, or raise `runtime.maxPermission` for every run with \
             `maverick agent trust {} --max-permission {permission}`",
            provider.name
        )))
}

fn check_level(provider: &Provider, permission: Permission) -> Result<()> {
    if provider.levels.contains(&permission) {
        return Ok(());
    }
    Err(Error::refused(format!("Provider `{}` cannot honour `{permission}`", provider.name))
        .cause(format!("It supports {}", text::quoted(&provider.levels)))
        .hint("Choose another provider for the stage with `maverick agent stage STAGE --provider NAME`"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::config::{Layer, merge};
    use crate::{BeadId, ErrorKind, Protocol, Recommendation};

    fn provider(name: &str, levels: &[Permission]) -> Provider {
        let best = Recommendation { model: "best".into(), effort: Some("high".into()) };
        Provider {
            name: name.into(),
            command: vec![name.into()],
            env: BTreeMap::new(),
            protocol: Protocol::Acp,
            levels: levels.to_vec(),
            family: None,
            recommended: BTreeMap::from([(Stage::Build, best)]),
            install: None,
        }
    }

    fn check(settings: &str, role: Role, stage: Stage, flags: &str) -> String {
        use Permission::{Edit, Full, ReadOnly};
        let providers = [
            provider("claude-code", &[ReadOnly, Edit, Full]),
            provider("codex", &[ReadOnly, Edit, Full]),
            provider("cursor", &[ReadOnly, Full]),
        ];
        let config = merge([&Layer::parse("f", settings).unwrap()]).unwrap();
        let mut bead = Bead::new(BeadId::new("b"), "t", jiff::Timestamp::UNIX_EPOCH);
        bead.labels.push("frontend".into());
        let flags = crate::yaml::parse("flags", flags).unwrap();
        match resolve(
            &config,
            &providers,
            &Request { role, stage, flags: &flags, bead: Some(&bead) },
        ) {
            Ok(run) => {
                let show =
                    |picked: Option<Picked>| picked.map_or("-".into(), |picked| picked.value);
                let (model, effort) = (show(run.model), show(run.effort));
                format!("{} {model} {effort} {}", run.provider.name, run.permission)
            }
            Err(error) => {
                assert_eq!(error.kind, ErrorKind::Refused);
                assert!(error.hint.is_some());
                error.message
            }
        }
    }

    fn build(settings: &str, flags: &str) -> String {
        check(settings, Role::Implementer, Stage::Build, flags)
    }

    #[test]
    fn each_layer_beats_the_next() {
        let settings = |runtime: &str, rest: &str| {
            format!("runtime: {{trusted: [claude], {runtime}}}\n{rest}")
        };
        let default = "default: {model: default}";
        let stage = format!("{default}, stages: {{build: {{model: stage}}}}");
        let actor = "actors: {fly: {implementer: {model_id: actor}}}";
        let route = format!(
            "{stage}, routes: [{{match: {{type: bug}}, model: no}}, {{match: {{type: frontend}}, model: route}}]"
        );
        for (settings, flags, model) in [
            (settings("", ""), "{}", "best"),
            (settings(default, ""), "{}", "default"),
            (settings(&stage, ""), "{}", "stage"),
            (settings(&stage, actor), "{}", "actor"),
            (settings(&route, actor), "{}", "route"),
            (settings(&route, actor), "model: flag", "flag"),
        ] {
            assert_eq!(build(&settings, flags), format!("claude-code {model} high edit"));
        }
    }

    #[test]
    fn a_model_stays_with_the_provider_it_was_chosen_for() {
        let settings =
            "runtime: {trusted: [claude, codex], stages: {build: {provider: codex, model: gpt}}}";
        assert_eq!(build(settings, "provider: claude"), "claude-code best high edit");
        assert_eq!(check(settings, Role::Implementer, Stage::Fix, "{}"), "codex gpt - edit");
    }

    #[test]
    fn refusals_come_in_order() {
        let full = "{provider: cursor, permission: full}";
        assert_eq!(build("", "{}"), "No agent is trusted in this repository");
        assert_eq!(build("", full), "Provider `cursor` is not trusted in this repository");
        let trusted = "runtime: {trusted: [cursor]}";
        assert_eq!(build(trusted, full), "Permission `full` is above the ceiling, `edit`");
        assert_eq!(build(trusted, "{}"), "Provider `cursor` cannot honour `edit`");
    }

    #[test]
    fn planning_and_review_are_read_only_whatever_is_asked() {
        let settings =
            "runtime: {trusted: [codex], maxPermission: full, default: {permission: full}}";
        assert_eq!(check(settings, Role::Reviewer, Stage::Review, "{}"), "codex - - read-only");
        assert_eq!(check(settings, Role::Generator, Stage::Prd, "{}"), "codex - - read-only");
    }
}
