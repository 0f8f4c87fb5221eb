//! Human beads, decisions and flows.

use maverick_api::v1;
use maverick_core::inbox::Decision;
use maverick_core::job::FlowReport;
use maverick_engine::{Case, FlowView};

use super::{ToWire, or_empty, strings};

impl ToWire for Case {
    type Wire = v1::GetCaseResponse;

    fn to_wire(self) -> v1::GetCaseResponse {
        let ask = self.human.ask.as_ref();
        let failures = self.failures.into_iter().map(|verdict| v1::get_case_response::Failure {
            gate: verdict.gate,
            command: verdict.command,
            output: verdict.output,
        });
        v1::GetCaseResponse {
            id: self.human.id.to_string(),
            kind: or_empty(ask.map(|ask| ask.kind.name())),
            task: or_empty(ask.map(|ask| &ask.task)),
            title: self.human.title,
            description: self.human.description,
            close_reason: self.human.close_reason,
            about: or_empty(self.about.as_ref().map(|about| &about.id)),
            about_title: or_empty(self.about.map(|about| about.title)),
            history: self.history,
            account: self.account,
            findings: strings(self.findings),
            failures: failures.collect(),
            stat: self.stat,
            diff: self.diff,
            verbs: strings(self.verbs),
            waivable: self.waivable,
            content: self.content,
        }
    }
}

impl ToWire for Decision {
    type Wire = v1::Decision;

    fn to_wire(self) -> v1::Decision {
        let text = self.line();
        v1::Decision {
            bead: self.human.to_string(),
            verb: self.verb.to_string(),
            by: self.by,
            made: or_empty(self.made),
            text,
        }
    }
}

impl ToWire for FlowView {
    type Wire = v1::Flow;

    fn to_wire(self) -> v1::Flow {
        v1::Flow {
            gates: strings(self.flow.gates.iter().map(|gate| gate.name())),
            approvals: strings(self.flow.approvals().map(|(name, _)| name)),
            name: self.flow.name,
            description: self.flow.description,
            auto_approve: self.auto_approves,
        }
    }
}

impl ToWire for FlowReport {
    type Wire = v1::FlowReport;

    fn to_wire(self) -> v1::FlowReport {
        let gates = self.gates.into_iter().map(|gate| v1::flow_report::Gate {
            name: gate.gate,
            state: gate.state.to_string(),
            detail: gate.detail,
        });
        v1::FlowReport { flow: self.flow, task: self.task.to_string(), gates: gates.collect() }
    }
}
