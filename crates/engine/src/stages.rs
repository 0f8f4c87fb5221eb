//! Who does each step of the workflow.

use maverick_core::config::Choice;
use maverick_core::resolver::{self, Picked, Request};
use maverick_core::{Error, Permission, Result, Role, Stage, text};
use serde_json::json;

use crate::trust::set;
use crate::{Caller, Project};

/// The stages that have runs, each with a role that it holds.
const STAGES: &[(Stage, Role)] = &[
    (Stage::Prd, Role::Generator),
    (Stage::Tasks, Role::Decomposer),
    (Stage::Build, Role::Implementer),
    (Stage::Fix, Role::Implementer),
    (Stage::Review, Role::Reviewer),
];

pub struct StageView {
    pub stage: Stage,
    /// Absent while no provider is trusted or named.
    pub provider: Option<Picked>,
    pub model: Option<Picked>,
    pub effort: Option<Picked>,
    pub permission: Option<Permission>,
    /// Settings that win over the stage's own.
    pub shadowed_by: Vec<String>,
}

impl Project {
    /// The stages that have runs or settings, and `also`.
    pub fn stages(&self, also: Option<Stage>, caller: &Caller) -> Result<Vec<StageView>> {
        let settings = self.read_settings()?;
        let (config, providers) = (&settings.config, settings.providers(&self.env_for(caller)));
        let stages = STAGES
            .iter()
            .map(|(stage, _)| *stage)
            .chain(config.runtime.stages.keys().copied())
            .chain(also);
        let views = stages.collect::<std::collections::BTreeSet<_>>().into_iter().map(|stage| {
            let role = STAGES
                .iter()
                .find(|(known, _)| *known == stage)
                .map_or(Role::Verifier, |(_, role)| *role);
            let actor =
                config.actors.get(role.workflow()).and_then(|actors| actors.get(&role.to_string()));
            let actor = actor.filter(|actor| {
                actor.provider.is_some() || actor.model_id.is_some() || actor.effort.is_some()
            });
            let mut shadowed_by: Vec<_> =
                actor.map(|_| format!("`actors.{}.{role}`", role.workflow())).into_iter().collect();
            if role == Role::Implementer && !config.runtime.routes.is_empty() {
                shadowed_by.push("`runtime.routes`, for the beads that match".to_owned());
            }
            let chosen = resolver::select(config, &providers, &Request::plain(role, stage)).ok();
            let permission = chosen.as_ref().map(|chosen| chosen.permission);
            let (provider, model, effort) = chosen.map_or((None, None, None), |chosen| {
                (
                    Some(Picked { value: chosen.provider.name.clone(), setting: chosen.setting }),
                    chosen.model,
                    chosen.effort,
                )
            });
            StageView { stage, provider, model, effort, permission, shadowed_by }
        });
        Ok(views.collect())
    }

    /// Changes the parts of a stage that `change` gives. With no change, resets the stage.
    pub fn set_stage(&self, stage: Stage, change: Option<Choice>, caller: &Caller) -> Result<()> {
        let settings = self.read_settings()?;
        let Some(mut change) = change else {
            return self.edit_config(&[], |config| {
                let stages =
                    config.pointer_mut("/runtime/stages").and_then(|stages| stages.as_object_mut());
                stages.map(|stages| stages.shift_remove(&stage.to_string()));
            });
        };
        if let Some(name) = &mut change.provider {
            name.clone_from(
                &resolver::find(&settings.providers(&self.env_for(caller)), name)?.name,
            );
        }
        if change.permission.is_some_and(|level| level != Permission::ReadOnly)
            && ![Stage::Build, Stage::Fix].contains(&stage)
        {
            return Err(Error::usage(format!("Stage `{stage}` always runs read-only")).hint(
                format!("Only {} take a permission", text::quoted([Stage::Build, Stage::Fix])),
            ));
        }
        let ceiling = settings.config.runtime.ceiling();
        if let Some(level) = change.permission.filter(|level| *level > ceiling) {
            return Err(Error::refused(format!(
                "Permission `{level}` is above the ceiling, `{ceiling}`"
            ))
            .hint(format!(
                "Raise that first, with `maverick agent trust PROVIDER --max-permission {level}`"
            )));
        }
        // A model and an effort belong to the provider that they were chosen for.
        let mut old = settings.config.runtime.stages.get(&stage).cloned().unwrap_or_default();
        if change.provider.is_some() && change.provider != old.provider {
            (old.model, old.effort) = (None, None);
        }
        let new = Choice {
            provider: change.provider.or(old.provider),
            model: change.model.or(old.model),
            effort: change.effort.or(old.effort),
            permission: change.permission.or(old.permission),
        };
        self.edit_config(&[], |config| {
            set(config, &["runtime", "stages", &stage.to_string()], json!(new))
        })
    }
}
