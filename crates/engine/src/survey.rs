//! Starting each trusted provider to see whether it works and what it offers, and spreading the
//! stages over those that do.

use maverick_agents::{Offer, Probe, Submit};
use maverick_core::config::Choice;
use maverick_core::job::{Report, SurveyOrder, Surveyed};
use maverick_core::resolver::{Request, Resolved};
use maverick_core::{Error, Permission, Provider, Result, Role, Stage, TaskName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::confine::Occupant;
use crate::job::Job;
use crate::run::{Assignment, Yield};
use crate::trust::set;

#[derive(Deserialize, JsonSchema)]
struct Ready {}

pub(crate) async fn survey(job: &Job, order: SurveyOrder) -> Result<Report> {
    let settings = job.settings()?;
    let mut providers = settings.providers(&job.env());
    providers.retain(|provider| settings.config.runtime.trusts(&provider.name));
    let offers = futures::future::join_all(
        providers.iter().map(|provider| try_out(job, provider, order.prompt)),
    )
    .await;
    let working: Vec<_> = providers
        .iter()
        .zip(&offers)
        .filter_map(|(p, offer)| Some((p, offer.as_ref().ok()?)))
        .collect();

    let config = &settings.config;
    let chosen = !config.runtime.stages.is_empty()
        || config.runtime.default.provider.is_some()
        || config.agent_providers.values().any(|provider| provider.default);
    let stages = spread(&working, |p| {
        config.runtime.families.get(&p.name).or(p.family.as_ref()).unwrap_or(&p.name).clone()
    });
    let assigned = order.assign && !chosen && providers.len() > 1 && !stages.is_empty();
    if assigned {
        job.project.edit_config(&[], |config| {
            for (stage, provider) in &stages {
                set(
                    config,
                    &["runtime", "stages", &stage.to_string()],
                    json!({"provider": provider}),
                );
            }
        })?;
    }
    let surveyed = providers.into_iter().zip(offers).map(|(provider, offer)| {
        let problem = offer.as_ref().err().map(ToString::to_string);
        let Offer { models, efforts } = offer.unwrap_or_default();
        Surveyed { provider: provider.name, models, efforts, problem }
    });
    Ok(Report::Survey { providers: surveyed.collect(), assigned })
}

async fn try_out(job: &Job, provider: &Provider, with_prompt: bool) -> Result<Offer> {
    let flags = Choice { provider: Some(provider.name.clone()), ..Choice::default() };
    let resolved = job.project.resolve(
        &job.env(),
        &Request { flags: &flags, ..Request::plain(Role::Verifier, Stage::Review) },
    )?;
    let folder = tempfile::tempdir_in(job.project.shared.home.temp())?;
    let workspace = folder.path().to_owned();
    let confined = job.confine(&*job.settings()?, &workspace, Occupant::Reader).await?;
    let probe = Probe {
        provider: provider.clone(),
        workspace: workspace.clone(),
        state_dir: confined.scratch().join("state"),
        env: confined.env.clone(),
        user_env: maverick_core::Environment::clone(&job.env()),
        policy: confined.policy.clone(),
    };
    let shared = &job.project.shared;
    let probing = maverick_agents::probe(
        &confined.sandbox,
        shared.inbox().await?,
        &shared.programs.cli,
        probe,
    );
    let offer = job.unless_stopped(probing).await??;
    if with_prompt {
        prompt(job, resolved, workspace).await?;
    }
    Ok(offer)
}

/// A provider that is logged out still passes the handshake; only a real prompt shows it.
async fn prompt(job: &Job, resolved: Resolved, workspace: std::path::PathBuf) -> Result<()> {
    let task = TaskName::new("doctor");
    let assignment = Assignment {
        resolved,
        task: &task,
        bead: None,
        workspace,
        ignored: None,
        prompt: "This is a check of the connection. Call the tool `submit_ready` on the MCP server `maverick`, and do nothing else.".into(),
        resume: None,
        meta: json!({}),
        submit: Submit::new("submit_ready", "Says that you are ready.", |_: &Ready| Ok(())),
        tools: Vec::new(),
    };
    let job = job.about(&task, None);
    let ran = job.run_agent(assignment).await?;
    job.record(&ran.event())?;
    job.after_run(&ran).await?;
    match ran.result::<Ready>()? {
        Yield::Result(_) => Ok(()),
        Yield::Nothing(_) | Yield::Again => Err(Error::failed(ran.record.summary)),
    }
}

/// Planning and building go to the first provider that offers the model which we recommend for
/// them. Review goes to another family of models than the builder's, if there is one.
fn spread(
    working: &[(&Provider, &Offer)],
    family: impl Fn(&Provider) -> String,
) -> Vec<(Stage, String)> {
    let best = |stage: Stage, level: Permission, avoid: Option<&Provider>| {
        let able = working.iter().filter(|(provider, _)| provider.levels.contains(&level));
        let ranked = able.min_by_key(|(provider, offer)| {
            let offered = provider
                .recommended
                .get(&stage)
                .is_some_and(|ours| offer.models.contains(&ours.model));
            (avoid.is_some_and(|other| family(other) == family(provider)), !offered)
        });
        ranked.map(|(provider, _)| *provider)
    };
    let builder = best(Stage::Build, Permission::Edit, None);
    let chosen = [
        (Stage::Prd, best(Stage::Prd, Permission::ReadOnly, None)),
        (Stage::Tasks, best(Stage::Tasks, Permission::ReadOnly, None)),
        (Stage::Build, builder),
        (Stage::Review, best(Stage::Review, Permission::ReadOnly, builder)),
    ];
    chosen
        .into_iter()
        .filter_map(|(stage, provider)| Some((stage, provider?.name.clone())))
        .collect()
}
