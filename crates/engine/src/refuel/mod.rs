//! From a flight plan to an epic and its beads.

mod decompose;

use std::collections::BTreeMap;

use jiff::Timestamp;
use maverick_core::bead::{Bead, EPIC, edge};
use maverick_core::job::{RefuelOrder, RefuelReport};
use maverick_core::plan::{AcceptanceCriterion, FlightPlan, WorkUnit};
use maverick_core::task::Task;
use maverick_core::{BeadId, Error, Result, TaskName, text};
use maverick_store::Db;

use crate::checkout::{Checkout, task_file};
use crate::job::Job;
use crate::plan::PLAN_FILE;
use crate::prompts::{bullets, paragraphs};
use crate::tasks;

pub(crate) async fn refuel(job: &Job, order: &RefuelOrder) -> Result<RefuelReport> {
    let (name, checkout) = (&order.task, job.project.checkout()?);
    let (path, source) = read_plan(&checkout, name)?;
    let plan = FlightPlan::parse(&path, name.as_str(), &source)?;
    let version = text::digest(serde_json::to_string(&plan)?);
    let done_key = format!("refuelled {version}");
    let (task, done) =
        job.project.store.read(|db| Ok((db.task(name)?, db.draft(name, &done_key)?)))?;
    if let Some(report) = done {
        job.notice(format!("`{name}` is already refuelled from this plan"))?;
        return Ok(report);
    }
    if task.is_some() {
        return Err(Error::failed(format!("Task `{name}` already has beads, from another plan"))
            .hint("Give the new plan a name of its own"));
    }
    let base = tasks::base_branch(&job.repo, order.base.as_deref()).await?;
    tasks::check_branch_is_free(&job.repo, name).await?;
    let units = decompose::decompose(job, name, &plan, &source, &version).await?;
    let mut report = RefuelReport { task: name.clone(), epic: None, units, beads: BTreeMap::new() };
    if order.dry_run {
        return Ok(report);
    }
    for (unit, sequence) in report.units.iter().zip(1..) {
        let file = task_file(name, &format!("{sequence:03}-{}.md", unit.id));
        checkout.replace(&file, &unit.render(name.as_str(), sequence))?;
    }
    let behind = job.project.store.write(|db| {
        let epic = create_epic(db, &plan)?;
        report.beads = create_beads(db, &epic, &report.units)?;
        report.epic = Some(epic.clone());
        let unlanded =
            db.tasks()?.into_iter().rfind(|t| t.refuelled && t.landed.is_none() && t.base == base);
        let behind = unlanded.filter(|_| order.chain).map(|task| task.name);
        let after = behind.iter().cloned().collect();
        db.put_task(&Task {
            refuelled: true,
            behind: behind.clone(),
            after,
            ..Task::new(name.clone(), epic, base)
        })?;
        db.put_draft(name, &done_key, &report)?;
        Ok(behind)
    })?;
    if let Some(behind) = behind {
        job.notice(format!(
            "`{name}` is chained behind `{behind}`: it builds on that work, and lands after it"
        ))?;
    }
    Ok(report)
}

fn read_plan(checkout: &Checkout, name: &TaskName) -> Result<(String, String)> {
    // The second is where the Python Maverick keeps plans.
    for path in [task_file(name, PLAN_FILE), format!(".maverick/plans/{name}/{PLAN_FILE}")] {
        if let Some(source) = checkout.read(&path)? {
            return Ok((path, source));
        }
    }
    let known = checkout.list(".maverick/tasks");
    let write = format!("write one with `maverick plan generate {name} --from-prd FILE`");
    Err(Error::not_found(format!("There is no flight plan `{name}`")).hint(
        match text::nearest(
            name.as_str(),
            known.iter().map(String::as_str).filter(|n| *n != name.as_str()),
        ) {
            Some(nearest) => format!("Did you mean `{nearest}`? Or {write}"),
            None => format!("First {write}"),
        },
    ))
}

fn create_epic(db: &Db, plan: &FlightPlan) -> Result<BeadId> {
    let mut epic = Bead::new(db.new_bead_id(None)?, &plan.name, Timestamp::now());
    let list = |title: &str, items: &[String]| match items {
        [] => String::new(),
        items => format!("{title}:\n{}", bullets(items)),
    };
    let rules = list("Constraints", &[&*plan.constraints, &plan.boundaries].concat());
    epic.description = paragraphs([
        &*plan.objective,
        &rules,
        &list("Out of scope", &plan.out_of_scope),
        &plan.context,
    ]);
    epic.acceptance_criteria =
        bullets(plan.criteria.iter().map(|c| format!("{}: {}", c.id, c.text)));
    let criteria = plan.criteria.iter().cloned();
    epic.work.criteria =
        criteria.map(|c| AcceptanceCriterion { text: c.text, trace_ref: Some(c.id) }).collect();
    EPIC.clone_into(&mut epic.issue_type);
    db.put_bead(&epic)?;
    Ok(epic.id)
}

fn create_beads(db: &Db, epic: &BeadId, units: &[WorkUnit]) -> Result<BTreeMap<String, BeadId>> {
    let now = Timestamp::now();
    let ids: BTreeMap<_, _> = units
        .iter()
        .zip(1..)
        .map(|(unit, n)| (unit.id.clone(), BeadId::new(format!("{epic}.{n}"))))
        .collect();
    for unit in units {
        let mut bead = Bead::from_unit(ids[&unit.id].clone(), unit, now);
        bead.link(edge::PARENT, epic);
        unit.depends_on
            .iter()
            .filter_map(|on| ids.get(on))
            .for_each(|on| bead.link(edge::BLOCKS, on));
        db.put_bead(&bead)?;
    }
    Ok(ids)
}
