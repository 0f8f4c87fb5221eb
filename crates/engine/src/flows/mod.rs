//! Flows: named lists of gates, run against a task's branch.

mod approval;
mod run;

use maverick_core::config::Config;
use maverick_core::flow::{self, Flow, FlowGate};
use maverick_core::{Error, Result, consent, text};
use maverick_gates::Gate;
use serde_json::json;

pub(crate) use self::approval::{lapse, lapse_on_merge, outdated, settle_on_landing};
pub(crate) use self::run::run;
use crate::Project;
use crate::job::Job;
use crate::trust::{set, still_set};

const FOLDER: &str = ".maverick/flows";

pub struct FlowView {
    pub flow: Flow,
    pub auto_approves: bool,
}

impl Project {
    pub fn flows(&self) -> Result<Vec<FlowView>> {
        let auto = self.read_settings()?.config.flows.auto_approve.clone();
        Ok(self
            .read_flows()?
            .into_iter()
            .map(|flow| FlowView { auto_approves: auto.contains(&flow.name), flow })
            .collect())
    }

    pub fn set_auto_approve(&self, name: &str, on: bool) -> Result<()> {
        const KEY: &[&str] = &["flows", "autoApprove"];
        let settings = self.read_settings()?;
        let (mut flows, elsewhere) = settings.list_to_edit(KEY, name);
        if on {
            flows.push(self.flow(name)?.name);
        }
        self.edit_config(&[consent::auto_approve_key(name)], |config| {
            set(config, KEY, json!(flows))
        })?;
        elsewhere
            .filter(|_| !on)
            .map_or(Ok(()), |file| Err(still_set(file, "flows.autoApprove", name)))
    }

    /// The built-in flows and the checkout's own.
    pub(crate) fn read_flows(&self) -> Result<Vec<Flow>> {
        let (checkout, mut flows) = (self.checkout()?, Flow::built_in());
        for file in checkout.list(FOLDER).iter().filter(|file| !file.starts_with('.')) {
            let Some((name, "yaml" | "yml" | "json")) = file.rsplit_once('.') else { continue };
            let path = format!("{FOLDER}/{file}");
            let flow = Flow::parse(&path, name, &checkout.read(&path)?.unwrap_or_default())?;
            flows.retain(|other| other.name != name);
            flows.push(flow);
        }
        flows.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(flows)
    }

    pub(crate) fn flow(&self, name: &str) -> Result<Flow> {
        let flows = self.read_flows()?;
        flows.iter().find(|flow| flow.name == name).cloned().ok_or_else(|| {
            let nearest = text::nearest(name, flows.iter().map(|flow| flow.name.as_str()))
                .unwrap_or_default();
            Error::not_found(format!("There is no flow `{name}`"))
                .hint(format!("Did you mean `{nearest}`? `maverick flow list` shows them"))
        })
    }

    /// A flow's commands, each once. What ships passes all that each bead has.
    pub(crate) fn flow_gates(&self, config: &Config, name: &str) -> Result<Vec<Gate>> {
        let mut gates =
            if name == flow::SHIP { self.flow_gates(config, flow::BUILD)? } else { Vec::new() };
        for gate in self.flow(name)?.gates {
            let more = match gate {
                FlowGate::Project(name) => Gate::project(config)
                    .into_iter()
                    .filter(|gate| name == flow::CHECKS || gate.name == name)
                    .collect(),
                FlowGate::Command { name, run } => vec![Gate::new(config, &name, run)],
                FlowGate::Approval { .. } => Vec::new(),
            };
            for gate in more {
                if !gates.contains(&gate) {
                    gates.push(gate);
                }
            }
        }
        Ok(gates)
    }
}

impl Job {
    pub(crate) fn gates_of(&self, flow: &str) -> Result<Vec<Gate>> {
        self.project.flow_gates(&self.settings()?.config, flow)
    }
}
