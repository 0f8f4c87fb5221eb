//! One run of a flow: its commands first and, once they pass, its approvals.

use jiff::Timestamp;
use maverick_core::bead::{Bead, edge};
use maverick_core::config::{Choice, HookEvent};
use maverick_core::inbox::{Decision, Verb};
use maverick_core::job::{FlightOrder, FlowOrder, FlowReport, GateReport, GateState};
use maverick_core::progress::{Progress, Setback, Step};
use maverick_core::resolver::Request;
use maverick_core::task::Task;
use maverick_core::verdict::Verdict;
use maverick_core::{Error, ErrorKind, Result, Role, Stage, text};
use maverick_gates::Gate;
use maverick_store::Filter;
use serde_json::json;

use super::approval::{Approval, approve};
use crate::checks::{Checks, Judgement};
use crate::job::Job;
use crate::{flight, tasks};

pub(crate) async fn run(job: &Job, order: &FlowOrder) -> Result<FlowReport> {
    let (flow, gates) = (job.project.flow(&order.flow)?, job.gates_of(&order.flow)?);
    let mut reports = Vec::new();
    if !gates.is_empty() {
        let task = job.project.task(Some(order.task.as_str()))?;
        let mut failures;
        (reports, failures) = commands(job, &task, &gates).await?;
        if let Some(choice) = order.agent.as_ref().filter(|_| !failures.is_empty()) {
            mend(job, order, &task, choice, std::mem::take(&mut failures)).await?;
            reports = commands(job, &task, &gates).await?.0;
        }
    }
    let is_green = reports.iter().all(|report| report.state != GateState::Failed);
    let settings = job.settings()?;
    for (gate, question) in flow.approvals() {
        let (state, detail) = if is_green {
            let auto = job.project.auto_approves(&flow.name)?;
            approval(job, Approval { task: &order.task, flow: &flow.name, gate }, question, auto)
                .await?
        } else {
            (GateState::NotAsked, String::new())
        };
        reports.push(GateReport { gate: gate.to_owned(), state, detail });
    }
    let report = FlowReport { flow: flow.name, task: order.task.clone(), gates: reports };
    job.tell_hooks(&settings, HookEvent::AfterFlowRun, &json!(report)).await?;
    Ok(report)
}

async fn commands(
    job: &Job,
    task: &Task,
    gates: &[Gate],
) -> Result<(Vec<GateReport>, Vec<Verdict>)> {
    let tip = tasks::tip(&job.repo, task).await?;
    let checked = Checks::new(job, job.settings()?, gates.to_vec()).commit(&tip, None).await?;
    let failures = match checked.judge(job, &task.accepted_red, &tip.id).await? {
        Judgement::Red(failures) => failures,
        Judgement::Clear { .. } => Vec::new(),
    };
    let passes = checked.passes().map(|verdict| (verdict.clone(), GateState::Passed));
    let reds = checked.failures().into_iter().map(|verdict| {
        let state = if failures.iter().any(|f| f.gate == verdict.gate) {
            GateState::Failed
        } else {
            GateState::Accepted
        };
        (verdict, state)
    });
    let reports = passes.chain(reds).map(|(verdict, state)| GateReport {
        gate: verdict.gate,
        state,
        detail: verdict.output,
    });
    Ok((reports.collect(), failures))
}

/// Flies one bead whose work is to make the failing commands pass.
async fn mend(
    job: &Job,
    order: &FlowOrder,
    task: &Task,
    choice: &Choice,
    failures: Vec<Verdict>,
) -> Result<()> {
    job.project.resolve(
        &job.env(),
        &Request { flags: choice, ..Request::plain(Role::Implementer, Stage::Fix) },
    )?;
    let title = format!("Make {} pass", text::quoted(failures.iter().map(|verdict| &verdict.gate)));
    let tip = tasks::tip(&job.repo, task).await?;
    let id = job.project.store.write(|db| {
        if let Some(earlier) = db
            .beads(&Filter::unfinished(Some(&task.epic)))?
            .into_iter()
            .find(|bead| bead.title == title)
        {
            return Ok(earlier.id);
        }
        let mut bead = Bead::new(db.new_bead_id(Some(&task.epic))?, &title, Timestamp::now());
        bead.description = format!(
            "Flow `{}` fails on the task's branch. Mend the cause, and weaken no check.",
            order.flow
        );
        bead.work.verification = failures.iter().map(|verdict| verdict.command.clone()).collect();
        bead.labels.push("fix".to_owned());
        bead.link(edge::PARENT, &task.epic);
        db.put_bead(&bead)?;
        let step = Step::Fix { setback: Setback::Gates { failures } };
        db.put_progress(&bead.id, &Progress { step, ..Progress::new(tip.id) })?;
        Ok(bead.id)
    })?;
    let order = FlightOrder {
        under: Some(id),
        choice: choice.clone(),
        mending: true,
        by: order.by.clone(),
        ..FlightOrder::default()
    };
    let report = flight::fly(job.clone(), order).await?;
    match (report.error, report.actions.first().filter(|_| report.merged.is_empty())) {
        (Some(error), _) => Err(error),
        (None, Some(human)) => Err(Error::new(ErrorKind::Waiting, "The agent could not mend it")
            .cause(&human.title)
            .hint(format!("Decide with `maverick review {}`", human.id))),
        (None, None) => Ok(()),
    }
}

async fn approval(
    job: &Job,
    approval: Approval<'_>,
    question: &str,
    auto: bool,
) -> Result<(GateState, String)> {
    let content = job.project.content(approval.flow, approval.task, &job.repo).await?;
    let decided = |decision: Decision| match decision.verb {
        Verb::Approve if decision.auto => (GateState::AutoApproved, String::new()),
        Verb::Approve => (GateState::Approved, format!("by {}", decision.by)),
        _ => (GateState::Rejected, format!("by {}: {}", decision.by, decision.text)),
    };
    job.project.store.write(|db| {
        if let Some(decision) = approval.decision(db, &content.digest, auto)? {
            return Ok(decided(decision));
        }
        if !auto {
            return Ok((
                GateState::Waiting,
                approval.ask(db, &job.subject, question, &content)?.to_string(),
            ));
        }
        // Nobody is needed, so this is no event of the job's.
        let subject = maverick_core::ledger::Subject { job: None, ..job.subject.clone() };
        approve(db, &approval.ask(db, &subject, question, &content)?, &content.digest, None)
            .map(decided)
    })
}
