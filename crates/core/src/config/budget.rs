//! Limits on what agents may spend, under `loop`.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::spend::Spend;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Loop {
    /// For each task.
    pub budgets: Budget,
    /// For each day, from local midnight.
    pub daily_budgets: Budget,
    pub max_runs_per_bead: Option<NonZeroU32>,
    /// The order in which work moves on from a provider in trouble.
    pub providers: Vec<String>,
    /// Paths that no bead may change.
    pub protected_paths: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Budget {
    /// Runs.
    pub max_iterations: Option<u64>,
    /// Of agents' time, added up.
    pub max_minutes: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_cost_usd: Option<f64>,
}

impl Loop {
    pub fn runs_per_bead(&self) -> u32 {
        self.max_runs_per_bead.map_or(12, NonZeroU32::get)
    }
}

impl Budget {
    pub fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }

    /// The key of a limit that `spend` has reached, and that limit in words.
    pub fn reached(&self, spend: &Spend) -> Option<(&'static str, String)> {
        let (runs, tokens) = (self.max_iterations, self.max_tokens);
        let cost = spend.usage.cost_usd.unwrap_or(0.0);
        [
            runs.filter(|max| spend.runs >= *max)
                .map(|max| ("maxIterations", format!("{max} runs"))),
            self.max_minutes
                .filter(|max| spend.seconds >= max * 60.0)
                .map(|max| ("maxMinutes", format!("{max} minutes"))),
            tokens
                .filter(|max| spend.usage.tokens() >= *max)
                .map(|max| ("maxTokens", format!("{max} tokens"))),
            self.max_cost_usd
                .filter(|max| cost >= *max)
                .map(|max| ("maxCostUsd", format!("${max:.2}"))),
        ]
        .into_iter()
        .flatten()
        .next()
    }
}
