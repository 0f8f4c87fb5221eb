use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{Error, InitProjectRequest, InitProjectResponse, Survey};

use super::agent::{self, list, stage, trust};
use super::bead::import::import;
use super::{allow, doctor};
use crate::ask;
use crate::client::Client;
use crate::output::Output;
use crate::show::word;

/// Detect the project's commands and the installed agents, and write `maverick.yaml`
#[derive(Args)]
pub(crate) struct Init {
    /// Trust this provider; may be given several times
    #[arg(long, value_name = "PROVIDER")]
    pub(super) trust: Vec<String>,
    /// Import the beads in `.beads/issues.jsonl`
    #[arg(long)]
    pub(super) import_beads: bool,
    /// Say yes to what is offered: importing bd's beads, and trusting the first agent found
    #[arg(long, short)]
    pub(super) yes: bool,
}

/// Whether the project has an agent to work with.
#[derive(PartialEq, Eq)]
pub(super) enum Crew {
    Trusted,
    Missing,
}

impl Init {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let made = write_settings(client).await?;
        client.out.data(&made, |made| show(client.out, made));
        self.offer_import(client, &made.bd_export).await?;
        if self.find_crew(client).await? == Crew::Trusted {
            let allowed =
                allow::pending(client).await?.pending.is_empty() || allow::offer(client).await?;
            if allowed {
                survey(client).await?;
            }
            client.out.next(if allowed { "maverick takeoff PRD" } else { "maverick allow" });
        }
        Ok(())
    }

    async fn offer_import(&self, client: &Client, path: &str) -> Result<()> {
        if path.is_empty() && self.import_beads {
            return Err(Error::failed("This repository has no `.beads/issues.jsonl`")
                .hint("Write it with `bd export -o .beads/issues.jsonl`"));
        }
        if path.is_empty() {
            return Ok(());
        }
        let question = "Import bd's beads from `.beads/issues.jsonl`?";
        if self.import_beads || self.yes || ask::yes_or_no(question)? == Some(true) {
            return import(client, client.out.without_data(), path.as_ref()).await;
        }
        client.out.note(format!("To bring in bd's beads: maverick bead import {}", word(path)));
        Ok(())
    }

    /// Offers to trust an agent, unless one is trusted. If none is in the end, says what to do.
    pub(super) async fn find_crew(&self, client: &Client) -> Result<Crew> {
        for provider in &self.trust {
            trust::trust(client, provider, None).await?;
        }
        let listed = agent::providers(client).await?;
        let installed: Vec<_> =
            listed.providers.iter().filter(|provider| provider.installed).collect();
        if installed.iter().any(|provider| provider.trusted) {
            return Ok(Crew::Trusted);
        }
        let Some(first) = installed.first() else {
            list::advise_install(client, &listed.providers);
            return Ok(Crew::Missing);
        };
        let names: Vec<_> = installed.iter().map(|provider| provider.name.as_str()).collect();
        client.out.note(format!("Agents found: {}", names.join(", ")));
        let mut crew = Crew::Missing;
        for provider in installed.iter().take(if self.yes { 1 } else { usize::MAX }) {
            if self.yes
                || ask::yes_or_no(&trust::question(provider, &listed.max_permission))? == Some(true)
            {
                trust::trust(client, &provider.name, None).await?;
                crew = Crew::Trusted;
            }
        }
        if crew == Crew::Trusted {
            return Ok(crew);
        }
        client.out.next(format!("maverick agent trust {}", word(&first.name)));
        Ok(Crew::Missing)
    }
}

/// Sees what the trusted agents offer, and lets the daemon spread the stages over them.
async fn survey(client: &mut Client) -> Result<()> {
    let report = doctor::survey(client, Survey { prompt: false, assign: true }).await?;
    report.providers.iter().for_each(|offer| client.out.note(doctor::describe(offer)));
    if report.assigned {
        stage::show(client.out, &stage::fetch(client, String::new()).await?);
    }
    Ok(())
}

pub(super) async fn write_settings(client: &Client) -> Result<InitProjectResponse> {
    let request = InitProjectRequest { project: client.project(), caller: client.caller() };
    Ok(client.projects().init_project(request).await?.into_inner())
}

pub(super) fn show(out: Output, made: &InitProjectResponse) {
    let kind = if made.project_type.is_empty() {
        String::new()
    } else {
        format!(" for a {} project", made.project_type)
    };
    out.heading(if made.created {
        format!("Wrote maverick.yaml{kind}")
    } else {
        "Kept maverick.yaml as it is".to_owned()
    });
    if !made.folder.is_empty() {
        out.line(format!("Its commands run in `{}`", made.folder));
    }
    if made.commands.is_empty() {
        out.line(
            "It has no commands, so work would be unverified. Set `validation.test_cmd` there.",
        );
    } else {
        out.table(
            [""; 2],
            made.commands.iter().map(|command| [command.gate.clone(), command.line.clone()]),
        );
    }
}
