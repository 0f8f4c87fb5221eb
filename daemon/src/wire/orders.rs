//! From a request for long work to an order, with its names looked up.

use maverick_api::v1::{self, start_job_request};
use maverick_core::job::{FlightOrder, FlowOrder, Order, RefuelOrder, SurveyOrder};
use maverick_core::{BeadId, Error, Result, TaskName};
use maverick_engine::{Caller, Project};

use super::{choice, given, limit};

pub(crate) fn order(
    order: Option<start_job_request::Order>,
    project: &Project,
    caller: &Caller,
) -> Result<Order> {
    use start_job_request::Order as Wire;
    Ok(match order.ok_or_else(|| Error::usage("The request has no order"))? {
        Wire::CheckBaseline(v1::CheckBaseline { auto_commit }) => Order::Baseline { auto_commit },
        Wire::CleanWorkspaces(v1::CleanWorkspaces {}) => Order::Clean,
        Wire::GeneratePlan(v1::GeneratePlan { task, prd, reuse, auto_commit }) => {
            Order::Plan { task: TaskName::parse(&task)?, prd, reuse, auto_commit }
        }
        Wire::Refuel(refuel) => Order::Refuel(RefuelOrder {
            task: TaskName::parse(&refuel.task)?,
            base: given(refuel.base),
            dry_run: refuel.dry_run,
            chain: !refuel.no_chain,
            auto_commit: refuel.auto_commit,
        }),
        Wire::Fly(fly) => Order::Fly(flight(fly, project, caller)?),
        Wire::PrepareLanding(v1::PrepareLanding { task, base }) => Order::PrepareLanding {
            task: project.task(given(task).as_deref())?.name,
            base: given(base),
        },
        Wire::Verify(verify) => Order::Verify {
            under: part_of_task(project, verify.task, &verify.subtask)?,
            choice: choice(verify.choice.unwrap_or_default())?,
        },
        Wire::RunFlow(v1::RunFlow { flow, task, agent }) => Order::Flow(FlowOrder {
            flow,
            task: project.task_name(given(task).as_deref())?,
            agent: agent.map(choice).transpose()?,
            by: caller.name.clone(),
        }),
        Wire::Survey(v1::Survey { prompt, assign }) => {
            Order::Survey(SurveyOrder { prompt, assign })
        }
    })
}

fn flight(fly: v1::Fly, project: &Project, caller: &Caller) -> Result<FlightOrder> {
    let everything = fly.epic.is_empty() && fly.subtask.is_empty() && !fly.one_task && !fly.looping;
    let under = (!everything).then(|| part_of_task(project, fly.epic, &fly.subtask)).transpose()?;
    if let Some(bead) = under.as_ref().filter(|_| !fly.subtask.is_empty()) {
        project.check_ready(bead)?;
    }
    Ok(FlightOrder {
        under,
        parallel: limit(fly.parallel.into()),
        accept_red: fly.accept_red,
        auto_commit: fly.auto_commit,
        base: given(fly.base),
        choice: choice(fly.choice.unwrap_or_default())?,
        instruction: given(fly.instruction),
        watch: fly.watch,
        max_beads: limit(fly.max_beads),
        skip_review: fly.skip_review,
        dry_run: fly.dry_run,
        looping: fly.looping,
        mending: false,
        by: caller.name.clone(),
    })
}

/// A task's epic, or one of its subtasks.
fn part_of_task(project: &Project, task: String, subtask: &str) -> Result<BeadId> {
    let top = match given(task) {
        Some(name) => project.top_bead(&name)?,
        None => project.task(None)?.epic,
    };
    if subtask.is_empty() { Ok(top) } else { project.subtask(&top, subtask) }
}
