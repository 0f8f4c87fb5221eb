//! What runs have cost, added up.

use serde::{Deserialize, Serialize};

use crate::Usage;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub runs: u64,
    pub seconds: f64,
    /// What is known.
    pub usage: Usage,
    /// Runs whose provider did not tell.
    pub unknown_tokens: u64,
    pub unknown_cost: u64,
}

/// One total, split three ways. Each list has the most expensive first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    pub total: Spend,
    pub by_bead: Vec<(String, Spend)>,
    pub by_role: Vec<(String, Spend)>,
    pub by_provider: Vec<(String, Spend)>,
}
