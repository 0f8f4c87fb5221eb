//! What works on this machine and in this project, and exactly what is enforced.

use maverick_core::{Environment, Error, Result, resolver, text};

use crate::settings::own_config;
use crate::{Caller, Engine, Project};

pub struct Finding {
    pub subject: &'static str,
    /// What holds, or what is wrong and the way out.
    pub result: Result<Vec<String>>,
}

impl Engine {
    /// A folder that is no repository is a finding like any other.
    pub async fn doctor(&self, project: &str, caller: &Caller) -> Vec<Finding> {
        let mut findings =
            vec![Finding { subject: "sandbox", result: self.enforcement(caller).await }];
        match self.project(project, caller).await {
            Ok(project) => findings.extend([
                Finding { subject: "git", result: project.check_git(caller).await },
                Finding { subject: "settings", result: project.check_settings() },
                Finding { subject: "agents", result: project.check_agents(caller) },
            ]),
            Err(error) => {
                findings.push(Finding { subject: "project", result: Ok(vec![error.message]) })
            }
        }
        findings
    }

    async fn enforcement(&self, caller: &Caller) -> Result<Vec<String>> {
        let backend = own_config(self.home())?.sandbox.backend.unwrap_or_default();
        let facts = self
            .shared
            .sandbox(backend, caller.env.as_ref().unwrap_or(&self.shared.env))
            .await?
            .describe();
        let enforced = facts.enforced.iter().map(|fact| format!("Enforced: {fact}"));
        let not_enforced = facts.not_enforced.iter().map(|fact| format!("Not enforced: {fact}"));
        Ok([facts.backend.clone()].into_iter().chain(enforced).chain(not_enforced).collect())
    }
}

impl Project {
    async fn check_git(&self, caller: &Caller) -> Result<Vec<String>> {
        self.repo(caller).await?.check_can_commit().await?;
        Ok(vec![format!("`{}` can be committed to in your name", self.root().display())])
    }

    fn check_settings(&self) -> Result<Vec<String>> {
        let settings = self.read_settings()?;
        self.read_flows()?;
        let (config, providers) = (&settings.config, settings.providers(&Environment::default()));
        let choices = config
            .runtime
            .stages
            .values()
            .chain([&config.runtime.default])
            .flat_map(|choice| &choice.provider);
        let actors = config
            .actors
            .values()
            .flat_map(|actors| actors.values())
            .flat_map(|actor| &actor.provider);
        let routes = config.runtime.routes.iter().flat_map(|route| &route.provider);
        for name in choices
            .chain(actors)
            .chain(routes)
            .chain(&config.limits.providers)
            .chain(&config.runtime.trusted)
        {
            resolver::find(&providers, name)?;
        }
        for name in &config.flows.auto_approve {
            self.flow(name)?;
        }
        self.require_consent(&settings)?;
        let gates = text::quoted(settings.config.validation.commands().map(|(gate, _)| gate));
        let gates = if gates.is_empty() {
            "No commands, so work would be unverified".into()
        } else {
            format!("Commands: {gates}")
        };
        Ok(vec![gates, format!("The ceiling is `{}`", settings.config.runtime.ceiling())])
    }

    fn check_agents(&self, caller: &Caller) -> Result<Vec<String>> {
        let views = self.providers(caller)?;
        let trusted = views.iter().filter(|view| view.trusted).map(|view| match &view.binary {
            Some(binary) => {
                Ok(format!("`{}` is trusted, at `{}`", view.provider.name, binary.display()))
            }
            None => Err(Error::failed(format!(
                "`{}` is trusted, but not installed",
                view.provider.name
            ))
            .hint(
                view.install_advice
                    .clone()
                    .unwrap_or_else(|| "Mend its `command` in `maverick.yaml`".into()),
            )),
        });
        match trusted.collect::<Result<Vec<_>>>()? {
            none if none.is_empty() => {
                Err(Error::refused("No agent is trusted").hint("Run `maverick init`"))
            }
            lines => Ok(lines),
        }
    }
}
