use clap::Args;
use maverick_api::Result;
use maverick_api::v1::diagnose_response::Check;
use maverick_api::v1::job_result::Report;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::survey_report::Offer;
use maverick_api::v1::{DiagnoseRequest, Error, Survey, SurveyReport};

use crate::client::Client;
use crate::follow::unexpected_report;
use crate::output::Output;
use crate::show::count;

/// Check the sandbox, git, the settings and the agents, and say exactly what is enforced here
#[derive(Args)]
pub(crate) struct Doctor {
    /// Also send each trusted agent one real prompt, which shows whether it is logged in
    #[arg(long)]
    prompt: bool,
}

impl Doctor {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let request = DiagnoseRequest { project: client.project(), caller: client.caller() };
        let mut checks = client.projects().diagnose(request).await?.into_inner().checks;
        if checks.iter().all(|check| check.problem.is_none())
            && checks.iter().any(|check| check.subject == "agents")
        {
            for offer in
                survey(client, Survey { prompt: self.prompt, assign: false }).await?.providers
            {
                let hint = "Run the agent's own program once, and log in";
                let problem =
                    (!offer.problem.is_empty()).then(|| Error::failed(&offer.problem).hint(hint));
                let facts = problem.is_none().then(|| describe(&offer)).into_iter().collect();
                checks.push(Check { subject: offer.provider, facts, problem });
            }
        }
        client.out.data(&checks, |checks| checks.iter().for_each(|check| show(client.out, check)));
        match checks.iter().filter(|check| check.problem.is_some()).count() {
            0 => {
                client.out.next("maverick status");
                Ok(())
            }
            problems => Err(Error::failed(format!("Found {}", count(problems, "problem")))),
        }
    }
}

pub(super) async fn survey(client: &mut Client, order: Survey) -> Result<SurveyReport> {
    match client.run_job(Order::Survey(order)).await? {
        Some(Report::Survey(report)) => Ok(report),
        _ => Err(unexpected_report()),
    }
}

pub(super) fn describe(offer: &Offer) -> String {
    let (name, shown) = (&offer.provider, offer.models.len().min(8));
    match offer.models.len() {
        _ if !offer.problem.is_empty() => {
            format!("warning: `{name}` does not start: {}", offer.problem)
        }
        0 => format!("`{name}` starts, and lists no models"),
        all => format!(
            "`{name}` starts, and offers {}{}",
            offer.models[..shown].join(", "),
            if all > shown { ", …" } else { "" }
        ),
    }
}

fn show(out: Output, check: &Check) {
    let plain = console::Style::new();
    out.heading(format!(
        "{}: {}",
        check.subject,
        if check.problem.is_some() { "PROBLEM" } else { "ok" }
    ));
    let problem = check
        .problem
        .iter()
        .flat_map(|error| [&error.message].into_iter().chain(&error.causes).chain([&error.hint]));
    check
        .facts
        .iter()
        .chain(problem)
        .filter(|line| !line.is_empty())
        .for_each(|line| out.wrapped(&plain, "  - ", line));
}
