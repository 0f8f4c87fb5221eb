//! From a PRD to a flight plan.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maverick_agents::Submit;
use maverick_core::job::Report;
use maverick_core::plan::{self, FlightPlan};
use maverick_core::resolver::{Request, Resolved};
use maverick_core::{Error, Result, Role, Stage, TaskName, text};
use maverick_vcs::Workspace;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checkout::{MAX_DOCUMENT, task_file};
use crate::job::Job;
use crate::prompts::Facts;
use crate::run::Assignment;

pub(crate) const PLAN_FILE: &str = "flight-plan.md";
const PRD_FILE: &str = "PRD.md";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Submission {
    /// What changes, for whom and why, in a few sentences.
    objective: String,
    success_criteria: Vec<SubmittedCriterion>,
    #[serde(default)]
    in_scope: Vec<String>,
    #[serde(default)]
    out_of_scope: Vec<String>,
    /// Rules that every work unit must obey.
    #[serde(default)]
    constraints: Vec<String>,
    /// The code involved, and the patterns to follow.
    #[serde(default)]
    context: String,
    /// Choices that you made where the requirements were open.
    #[serde(default)]
    notes: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct SubmittedCriterion {
    /// One observable outcome.
    description: String,
    /// The requirements' own id for it, such as `AC-01`. Leave it out if they have none.
    #[serde(default)]
    id: Option<String>,
}

pub(crate) async fn reuse_or_generate(job: &Job, task: &TaskName, prd: &str) -> Result<Report> {
    let (checkout, path) = (job.project.checkout()?, task_file(task, PLAN_FILE));
    match checkout.read(&path)? {
        Some(source) if checkout.read(&task_file(task, PRD_FILE))?.as_deref() == Some(prd) => {
            job.notice(format!("The PRD has not changed, so `{path}` stands"))?;
            Ok(Report::Plan { plan: FlightPlan::parse(&path, task.as_str(), &source)?, path })
        }
        _ => generate(job, task, prd).await,
    }
}

pub(crate) async fn generate(job: &Job, task: &TaskName, prd: &str) -> Result<Report> {
    check_prd(prd)?;
    let request = Request::plain(Role::Generator, Stage::Prd);
    job.project.resolve(&job.env(), &request)?;
    let workspace = job.reading_room().await?;
    let checkout = job.project.checkout()?;
    let key = format!("plan {}", job.id);
    let submission = job.drafted(task, &key, async {
        let prompt =
            Facts::of_project(job, Stage::Prd)?.with(json!({"prd": prd})).render("plan.md")?;
        let description = "Delivers the flight plan. Call it once, when the plan is complete.";
        let submit = Submit::new("submit_flight_plan", description, |plan: &Submission| {
            plan.clone().into_plan("plan").map(drop)
        });
        job.consult(request, |resolved| {
            planning(resolved, task, &workspace, &prompt, &submit, json!({}))
        })
        .await
    });
    let plan = Submission::into_plan(submission.await?, task.as_str())?;
    let path = task_file(task, PLAN_FILE);
    for (path, content) in [
        (&task_file(task, PRD_FILE), prd),
        (&path, &plan.render(TimeZone::system().to_datetime(Timestamp::now()).date())),
    ] {
        if let Some(kept) = checkout.replace(path, content)? {
            job.notice(format!("The earlier `{path}` is kept as `{kept}`"))?;
        }
    }
    Ok(Report::Plan { path, plan })
}

fn check_prd(prd: &str) -> Result<()> {
    if prd.trim_start_matches('\u{feff}').trim().is_empty() {
        return Err(Error::usage("The PRD is empty").hint("Describe what should change, and why"));
    }
    if prd.len() as u64 > MAX_DOCUMENT {
        return Err(
            Error::usage("The PRD is larger than the limit of 1 MiB").hint("Split it into tasks")
        );
    }
    Ok(())
}

/// A read-only run that plans.
pub(crate) fn planning<'a>(
    resolved: Resolved,
    task: &'a TaskName,
    workspace: &Workspace,
    prompt: &str,
    submit: &Submit,
    meta: Value,
) -> Assignment<'a> {
    Assignment {
        resolved,
        task,
        bead: None,
        workspace: workspace.path().to_owned(),
        ignored: None,
        prompt: prompt.to_owned(),
        resume: None,
        meta,
        submit: submit.clone(),
        tools: Vec::new(),
    }
}

impl Submission {
    fn into_plan(self, name: &str) -> Result<FlightPlan> {
        let criteria =
            self.success_criteria.into_iter().map(|c| (c.id, c.description)).collect::<Vec<_>>();
        if self.objective.trim().is_empty() {
            return Err(Error::usage("`objective` is empty"));
        }
        if criteria.is_empty() || criteria.iter().any(|(_, text)| text.trim().is_empty()) {
            return Err(Error::usage(
                "`success_criteria` needs at least one entry, and each a description",
            ));
        }
        Ok(FlightPlan {
            name: name.to_owned(),
            objective: self.objective,
            criteria: plan::number_criteria(criteria)?,
            in_scope: self.in_scope,
            out_of_scope: self.out_of_scope,
            constraints: self.constraints,
            context: self.context,
            notes: self.notes,
            ..FlightPlan::default()
        })
    }
}

impl Job {
    /// A workspace that holds the checkout's commit, for agents that only read.
    pub(crate) async fn reading_room(&self) -> Result<Workspace> {
        let head = self.starting_point().await?;
        self.mention_uncommitted().await?;
        self.workspace(&head.id).await
    }

    pub(crate) async fn mention_uncommitted(&self) -> Result<()> {
        let mut left = self.repo.uncommitted().await?;
        left.retain(|path| !maverick_core::scope::is_ours(path));
        if left.is_empty() || self.takes_uncommitted() {
            return Ok(());
        }
        let more =
            if left.len() > 3 { format!(" and {} more", left.len() - 3) } else { String::new() };
        self.notice(format!(
            "Uncommitted changes stay in your checkout: {}{more}. `--auto-commit` takes them along",
            text::quoted(left.iter().take(3))
        ))
    }

    /// The result that was saved under `key`, or else that of `make`, saved as it arrives.
    pub(crate) async fn drafted<T: Serialize + serde::de::DeserializeOwned>(
        &self,
        task: &TaskName,
        key: &str,
        make: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if let Some(draft) = self.project.store.read(|db| db.draft(task, key))? {
            return Ok(draft);
        }
        let draft = make.await?;
        self.project.store.write(|db| db.put_draft(task, key, &draft))?;
        Ok(draft)
    }
}
