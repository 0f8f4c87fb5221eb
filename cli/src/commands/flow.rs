use clap::{Subcommand, ValueEnum};
use maverick_api::Result;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{
    ApproveRequest, Error, ErrorKind, FlowReport, ListFlowsRequest, RunFlow, SetAutoApproveRequest,
};

use super::agent::ChoiceFlags;
use super::status;
use crate::client::Client;
use crate::follow::unexpected_report;
use crate::output::{Output, one_line};
use crate::show::word;

/// Run a named list of gates against a task, and approve its gates
#[derive(Subcommand)]
pub(crate) enum Flow {
    /// Show the built-in flows, and those in `.maverick/flows/`
    List,
    /// Run a flow's commands on a task's branch, then ask for its approvals
    Run {
        /// The flow's name
        flow: String,
        /// The task or its epic; needed only when several are open
        task: Option<String>,
        /// Have an agent mend what fails
        #[arg(long)]
        agent: bool,
        #[command(flatten)]
        choice: ChoiceFlags,
    },
    /// Pass an approval gate, for exactly what the task holds now
    Approve {
        /// The flow's name
        flow: String,
        /// The task or its epic
        task: String,
        /// The gate's name
        gate: String,
    },
    /// Let a flow approve its own gates once its commands pass. The record says that it did
    AutoApprove {
        /// The flow's name
        flow: String,
        state: Switch,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Switch {
    On,
    Off,
}

impl Flow {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let (out, project) = (client.out, client.project());
        match self {
            Self::List => {
                let flows = client
                    .inbox()
                    .list_flows(ListFlowsRequest { project })
                    .await?
                    .into_inner()
                    .flows;
                out.data(&flows, |flows| {
                    out.table(["FLOW", "GATES", "PURPOSE"], flows.iter().map(row))
                });
            }
            Self::Run { flow, task, agent, choice } => {
                let agent = (agent || choice != ChoiceFlags::default()).then(|| choice.into());
                let order = Order::RunFlow(RunFlow { flow, task: task.unwrap_or_default(), agent });
                let Some(Report::Flow(report)) = client.run_job(order).await? else {
                    return Err(unexpected_report());
                };
                out.data(&report, |report| show(out, report));
                verdict(&report)?;
            }
            Self::Approve { flow, task, gate } => {
                let request = ApproveRequest { project, caller: client.caller(), flow, task, gate };
                let decision = client
                    .inbox()
                    .approve(request)
                    .await?
                    .into_inner()
                    .decision
                    .unwrap_or_default();
                out.data(&decision, |decision| out.line(&decision.text));
            }
            Self::AutoApprove { flow, state } => {
                let on = state == Switch::On;
                client
                    .inbox()
                    .set_auto_approve(SetAutoApproveRequest { project, flow: flow.clone(), on })
                    .await?;
                out.note(if on {
                    format!("`{flow}` now approves its own gates")
                } else {
                    format!("`{flow}` waits for a person")
                });
            }
        }
        status::name_next(client).await
    }
}

fn row(flow: &maverick_api::v1::Flow) -> [String; 3] {
    let who = if flow.auto_approve { "auto-approved" } else { "a person" };
    let gates = flow.gates.iter().map(|gate| {
        if flow.approvals.contains(gate) { format!("{gate} ({who})") } else { gate.clone() }
    });
    [&flow.name, &gates.collect::<Vec<_>>().join(", "), &flow.description]
        .map(|cell| one_line(cell))
}

fn show(out: Output, report: &FlowReport) {
    let is_red = |state: &str| ["failed", "accepted"].contains(&state);
    for gate in report.gates.iter().filter(|gate| gate.state == "failed") {
        out.heading(format!("{} failed", gate.name));
        out.line(format!("{}\n", gate.detail));
    }
    out.heading(format!(
        "Flow {} on {}{}",
        report.flow,
        report.task,
        if report.gates.is_empty() { " has nothing to run" } else { "" }
    ));
    let rows = report.gates.iter().map(|gate| {
        [gate.name.as_str(), &gate.state, if is_red(&gate.state) { "" } else { &gate.detail }]
            .map(one_line)
    });
    out.table([""; 3], rows);
}

fn verdict(report: &FlowReport) -> Result<()> {
    let find = |state: &str| report.gates.iter().find(|gate| gate.state == state);
    let (flow, task) = (word(&report.flow), &report.task);
    Err(match (find("failed"), find("rejected"), find("waiting")) {
        (Some(gate), ..) => Error::failed(format!("Gate `{}` is red", gate.name))
            .hint(format!("Have it mended with `maverick flow run {flow} {task} --agent`")),
        (_, Some(_), _) if report.flow == "spec" => {
            Error::failed("The plan was rejected").hint(format!(
                "Edit it in `.maverick/tasks/{task}/`, or generate it anew, and run the flow again"
            ))
        }
        (_, Some(gate), _) => Error::failed(format!("Gate `{}` was rejected", gate.name)).hint(
            format!("Fly the correction with `maverick fly --epic {task}`, and run the flow again"),
        ),
        (.., Some(gate)) => {
            Error::new(ErrorKind::Waiting, format!("Gate `{}` waits for you", gate.name))
                .hint(format!("See it and decide with `maverick review {}`", word(&gate.detail)))
        }
        _ => return Ok(()),
    })
}
