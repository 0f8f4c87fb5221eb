//! What a gate said of a tree.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub gate: String,
    /// What was run. Empty for a built-in check.
    pub command: String,
    pub passed: bool,
    /// Why it failed. Empty for a pass.
    pub output: String,
}

/// The prefix of the gates that run a bead's own verification commands.
pub const VERIFY: &str = "verify-";
/// The built-in check of protected paths.
pub const SCOPE: &str = "scope";

impl Verdict {
    /// A person may set aside what the plan asked of one bead, but not the project's own gates.
    pub fn can_be_waived(&self) -> bool {
        self.gate.starts_with(VERIFY) || self.gate == SCOPE
    }
}
