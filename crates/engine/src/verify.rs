//! Checking the open items of beads' checklists, without redoing the work.

use maverick_agents::Submit;
use maverick_core::bead::Bead;
use maverick_core::config::Choice;
use maverick_core::job::CheckedItem;
use maverick_core::progress::{Progress, Step};
use maverick_core::resolver::Request;
use maverick_core::task::Task;
use maverick_core::{BeadId, Error, Result, Role, Stage, text};
use maverick_store::Filter;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::job::Job;
use crate::plan::planning;
use crate::prompts::Facts;
use crate::run::Assignment;
use crate::tasks;

#[derive(Deserialize, JsonSchema)]
struct Verification {
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    /// The criterion's number.
    number: usize,
    met: bool,
    /// Where it is met and tested, or what is missing.
    #[serde(default)]
    evidence: String,
}

pub(crate) async fn verify(job: &Job, under: &BeadId, choice: &Choice) -> Result<Vec<CheckedItem>> {
    let request = Request { flags: choice, ..Request::plain(Role::Verifier, Stage::Review) };
    job.project.resolve(&job.env(), &request)?;
    let (task, store) = (job.project.task(Some(under.as_str()))?, &job.project.store);
    let (mut items, mut any_work) = (Vec::new(), false);
    for bead in
        store.read(|db| db.beads(&Filter { readiness: None, ..Filter::unfinished(Some(under)) }))?
    {
        if store.read(|db| db.is_claimed_by_flight(&bead.id))? {
            job.notice(format!("{} is in flight, and is left to its own agents", bead.id))?;
        } else if let Some(progress) = store.read(|db| db.progress(&bead.id))? {
            any_work = true;
            items.extend(
                verify_bead(
                    &job.about(&task.name, Some(&bead.id)),
                    request,
                    &task,
                    &bead,
                    &progress,
                )
                .await?,
            );
        } else if bead.is_active() {
            job.notice(format!("{} has not been built, so there is nothing to verify", bead.id))?;
        }
    }
    if !any_work {
        return Err(Error::failed(format!("`{under}` has no work to verify yet"))
            .hint(format!("Build it with `maverick agent run {}`", task.name)));
    }
    Ok(items)
}

async fn verify_bead(
    job: &Job,
    request: Request<'_>,
    task: &Task,
    bead: &Bead,
    progress: &Progress,
) -> Result<Vec<CheckedItem>> {
    let checklist = bead.checklist();
    let open: Vec<usize> =
        (1..=checklist.len()).filter(|number| !progress.ticked.contains(number)).collect();
    if open.is_empty() {
        return Ok(Vec::new());
    }
    let commit = match progress.step {
        Step::Merged { .. } => tasks::tip(&job.repo, task).await?.id,
        _ => progress.checkpoint.clone(),
    };
    let workspace = job.workspace(&commit).await?;
    let facts = Facts::of_project(job, Stage::Review)?.of_bead(job, task, bead, progress)?;
    let (prompt, meta) = (
        facts.with(json!({"open": open})).render("verify.md")?,
        json!({"unit": bead.work.unit, "title": bead.title, "items": open}),
    );
    let wanted = open.clone();
    let submit = Submit::new(
        "submit_verification",
        "Reports on each criterion. Call it once.",
        move |found: &Verification| {
            let missing: Vec<_> = wanted
                .iter()
                .filter(|n| found.items.iter().all(|item| item.number != **n))
                .collect();
            if missing.is_empty() {
                Ok(())
            } else {
                Err(Error::usage(format!("`items` lacks {}", text::quoted(missing))))
            }
        },
    );
    let assign = |resolved| Assignment {
        bead: Some(bead),
        ..planning(resolved, &task.name, &workspace, &prompt, &submit, meta.clone())
    };
    let mut found = job.consult::<Verification>(request, assign).await?.items;
    found.retain(|item| open.contains(&item.number));
    job.project.store.write(|db| {
        let mut latest = db.progress(&bead.id)?.unwrap_or_else(|| progress.clone());
        latest.ticked.extend(found.iter().filter(|item| item.met).map(|item| item.number));
        db.put_progress(&bead.id, &latest)
    })?;
    let items = found.into_iter().map(|item| CheckedItem {
        bead: bead.id.clone(),
        text: checklist[item.number - 1].clone(),
        met: item.met,
        evidence: text::excerpt(&item.evidence, 2_000),
    });
    Ok(items.collect())
}
