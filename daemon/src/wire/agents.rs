//! Providers, stages, runs and what they cost.

use maverick_api::v1;
use maverick_core::resolver::Picked;
use maverick_core::spend::{Breakdown, Spend};
use maverick_engine::{Finding, Parked, ProviderView, RunView, StageView};

use super::{ToWire, all, or_empty, strings};

impl ToWire for ProviderView {
    type Wire = v1::Provider;

    fn to_wire(self) -> v1::Provider {
        v1::Provider {
            aliases: strings(self.provider.aliases()),
            name: self.provider.name,
            command: self.provider.command,
            installed: self.binary.is_some(),
            install: or_empty(self.install_advice.filter(|_| self.binary.is_none())),
            binary: or_empty(self.binary.as_ref().map(|path| path.display())),
            trusted: self.trusted,
            allowed: self.allowed,
            permissions: strings(self.provider.levels),
            family: or_empty(self.provider.family),
        }
    }
}

impl ToWire for Parked {
    type Wire = v1::get_status_response::ParkedProvider;

    fn to_wire(self) -> Self::Wire {
        Self::Wire {
            provider: self.provider,
            reason: self.reason.to_owned(),
            words: self.words,
            until: self.until.to_string(),
        }
    }
}

impl ToWire for StageView {
    type Wire = v1::Stage;

    fn to_wire(self) -> v1::Stage {
        let picked = |picked: Picked| v1::stage::Picked {
            value: picked.value,
            setting: or_empty(picked.setting),
        };
        v1::Stage {
            name: self.stage.to_string(),
            provider: self.provider.map(picked),
            model: self.model.map(picked),
            effort: self.effort.map(picked),
            permission: or_empty(self.permission),
            shadowed_by: self.shadowed_by,
        }
    }
}

impl ToWire for RunView {
    type Wire = v1::Run;

    fn to_wire(self) -> v1::Run {
        let begun = v1::Run {
            id: self.id.0,
            bead: or_empty(self.bead),
            role: self.start.role.to_string(),
            provider: self.start.provider,
            model: or_empty(self.start.model),
            effort: or_empty(self.start.effort),
            permission: self.start.permission.to_string(),
            started_at: self.started_at.to_string(),
            outcome: if self.running { "running" } else { "lost" }.to_owned(),
            transcript: self.start.transcript,
            ..v1::Run::default()
        };
        let Some(end) = self.end else { return begun };
        v1::Run {
            model: end.model.unwrap_or(begun.model),
            outcome: end.outcome.to_string(),
            seconds: end.seconds,
            summary: end.summary,
            files: end.files,
            questions: end.questions,
            warnings: end.warnings,
            usage: Some(end.usage.to_wire()),
            ..begun
        }
    }
}

impl ToWire for (String, Spend) {
    type Wire = v1::Spend;

    fn to_wire(self) -> v1::Spend {
        let (name, Spend { runs, seconds, usage, unknown_tokens, unknown_cost }) = self;
        v1::Spend {
            name,
            runs,
            seconds,
            usage: Some(usage.to_wire()),
            unknown_tokens,
            unknown_cost,
        }
    }
}

impl ToWire for Breakdown {
    type Wire = v1::Breakdown;

    fn to_wire(self) -> v1::Breakdown {
        v1::Breakdown {
            total: Some((String::new(), self.total).to_wire()),
            by_bead: all(self.by_bead),
            by_role: all(self.by_role),
            by_provider: all(self.by_provider),
        }
    }
}

impl ToWire for Finding {
    type Wire = v1::diagnose_response::Check;

    fn to_wire(self) -> Self::Wire {
        let problem = self.result.clone().err().map(ToWire::to_wire);
        Self::Wire {
            subject: self.subject.to_owned(),
            facts: self.result.unwrap_or_default(),
            problem,
        }
    }
}
