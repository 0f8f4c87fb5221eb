//! An outline first, then details in bounded batches. Each result is saved as it arrives, so
//! that a retry pays only for what is missing.

use std::collections::BTreeSet;

use futures::StreamExt;
use maverick_agents::Submit;
use maverick_core::plan::{self, AcceptanceCriterion, FlightPlan, WorkUnit};
use maverick_core::resolver::Request;
use maverick_core::scope::FileScope;
use maverick_core::{Error, Result, Role, Stage, TaskName, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::job::Job;
use crate::plan::planning;
use crate::prompts::Facts;

/// Units whose details fit in one reply.
const BATCH: usize = 8;
const MAX_NEIGHBOURS: usize = 24;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Outline {
    work_units: Vec<OutlinedUnit>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct OutlinedUnit {
    /// Short and unique, such as `parse-cursor`.
    id: String,
    /// What the unit does, as a commit subject.
    task: String,
    /// The ids of the units whose code this one needs.
    #[serde(default)]
    depends_on: Vec<String>,
    #[serde(default)]
    file_scope: FileScope,
    /// `low`, `medium` or `high`.
    #[serde(default)]
    complexity: Option<String>,
    /// Only those that you were given.
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Details {
    details: Vec<Detail>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Detail {
    /// The unit's id.
    id: String,
    instructions: String,
    #[serde(default)]
    acceptance_criteria: Vec<AcceptanceCriterion>,
    /// Shell commands that pass once the unit is built.
    #[serde(default)]
    verification: Vec<String>,
}

/// `version` names the plan's content.
pub(super) async fn decompose(
    job: &Job,
    task: &TaskName,
    plan: &FlightPlan,
    source: &str,
    version: &str,
) -> Result<Vec<WorkUnit>> {
    let request = Request::plain(Role::Decomposer, Stage::Tasks);
    job.project.resolve(&job.env(), &request)?;
    let settings = job.settings()?;
    let matchers = settings.config.runtime.routes.iter().map(|route| &route.matcher);
    let labels: BTreeSet<_> =
        matchers.flat_map(|m| m.issue_type.iter().chain(&m.label).chain(&m.labels)).collect();
    let facts =
        Facts::of_project(job, Stage::Tasks)?.with(json!({"plan": source, "labels": labels}));
    let room = OnceCell::new();
    let room = || room.get_or_try_init(|| job.reading_room());

    let key = format!("outline {version}");
    let outline: Outline = job
        .drafted(task, &key, async {
            let (workspace, prompt) = (room().await?, facts.render("outline.md")?);
            let description = "Delivers the outline: every work unit, in one call.";
            let submit = Submit::new("submit_outline", description, |outline: &Outline| {
                plan::check_outline(&outline.units())
            });
            job.consult(request, |resolved| {
                planning(resolved, task, workspace, &prompt, &submit, json!({}))
            })
            .await
        })
        .await?;
    let mut units = outline.units();

    let batches = units.chunks(BATCH).enumerate().map(|(number, batch)| {
        let (key, facts, units) = (format!("details {version} {number}"), &facts, &units);
        async move {
            let details = async {
                let ids: Vec<String> = batch.iter().map(|unit| unit.id.clone()).collect();
                let meta = json!({"units": ids});
                let more = json!({"units": describe(batch), "neighbours": describe(neighbours(units, batch))});
                let (workspace, prompt) = (room().await?, facts.clone().with(more).render("details.md")?);
                let criteria: Vec<String> = plan.criteria.iter().map(|c| c.id.clone()).collect();
                let description = "Delivers the details of all your units, in one call.";
                let submit = Submit::new("submit_details", description, move |details: &Details| {
                    details.check(&ids, &criteria)
                });
                job.consult(request, |resolved| planning(resolved, task, workspace, &prompt, &submit, meta.clone())).await
            };
            job.drafted::<Details>(task, &key, details).await
        }
    });
    let at_once = settings.config.parallel.agents();
    // Every batch runs to its end, whatever becomes of the others.
    let batches: Vec<_> =
        futures::stream::iter(batches.collect::<Vec<_>>()).buffered(at_once).collect().await;
    for (batch, details) in units.chunks_mut(BATCH).zip(batches) {
        for detail in details?.details {
            if let Some(unit) = batch.iter_mut().find(|unit| unit.id == detail.id) {
                unit.instructions = detail.instructions;
                unit.acceptance_criteria = detail.acceptance_criteria;
                unit.verification = detail.verification;
            }
        }
    }
    Ok(units)
}

impl Outline {
    fn units(&self) -> Vec<WorkUnit> {
        let units = self.work_units.iter().cloned().map(|unit| WorkUnit {
            id: unit.id,
            task: unit.task,
            depends_on: unit.depends_on,
            complexity: unit.complexity,
            labels: unit.labels,
            file_scope: unit.file_scope,
            ..WorkUnit::default()
        });
        units.collect()
    }
}

impl Details {
    fn check(&self, units: &[String], criteria: &[String]) -> Result<()> {
        let missing: Vec<_> =
            units.iter().filter(|id| self.details.iter().all(|d| d.id != **id)).collect();
        if !missing.is_empty() {
            return Err(Error::usage(format!("`details` lacks {}", text::quoted(missing)))
                .hint("Call the tool again, with all your units"));
        }
        let cited = self
            .details
            .iter()
            .flat_map(|d| &d.acceptance_criteria)
            .flat_map(AcceptanceCriterion::serves);
        let unknown: BTreeSet<_> =
            cited.filter(|id| criteria.iter().all(|known| known != id)).collect();
        if !unknown.is_empty() {
            return Err(Error::usage(format!(
                "The plan has no criterion {}",
                text::quoted(unknown)
            ))
            .hint(format!("Each `trace_ref` is one of {}", text::quoted(criteria))));
        }
        Ok(())
    }
}

fn neighbours<'a>(
    all: &'a [WorkUnit],
    batch: &'a [WorkUnit],
) -> impl Iterator<Item = &'a WorkUnit> {
    let touches = |unit: &&WorkUnit| {
        let linked =
            |own: &WorkUnit| own.depends_on.contains(&unit.id) || unit.depends_on.contains(&own.id);
        batch.iter().all(|own| own.id != unit.id) && batch.iter().any(linked)
    };
    all.iter().filter(touches).take(MAX_NEIGHBOURS)
}

fn describe<'a>(units: impl IntoIterator<Item = &'a WorkUnit>) -> String {
    let described = units.into_iter().map(|unit| {
        let FileScope { create, modify, protect } = &unit.file_scope;
        let parts = [
            ("after", &unit.depends_on),
            ("creates", create),
            ("modifies", modify),
            ("protects", protect),
        ];
        let parts = parts.iter().filter(|(_, items)| !items.is_empty());
        let lines: String =
            parts.map(|(verb, items)| format!("\n  {verb}: {}", items.join(", "))).collect();
        format!("{}: {}{lines}", unit.id, unit.task)
    });
    described.collect::<Vec<_>>().join("\n")
}
