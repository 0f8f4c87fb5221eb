//! What a reviewer says of a change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// True when the change can be committed as it is.
    pub approved: bool,
    /// Every problem that you found. A rejection needs a critical or major one.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    /// What is wrong, why it matters, and what would mend it.
    pub issue: String,
    /// The path, relative to the top of the repository.
    #[serde(default)]
    pub file: Option<String>,
    /// The line in the changed file.
    #[serde(default)]
    pub line: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Major,
    Minor,
}

impl Review {
    /// The findings that send a bead back. Minor ones never do, and a serious one does even
    /// beside an approval. A rejection that gives no reason at all is still a rejection.
    pub fn objections(&self) -> Vec<Finding> {
        if !self.approved && self.findings.is_empty() {
            let issue = "The reviewer rejected the change without naming a reason".to_owned();
            return vec![Finding { severity: Severity::Major, issue, file: None, line: None }];
        }
        self.findings.iter().filter(|f| f.severity != Severity::Minor).cloned().collect()
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.severity)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, ", {file}:{line}")?,
            (Some(file), None) => write!(f, ", {file}")?,
            (None, _) => {}
        }
        write!(f, ": {}", self.issue)
    }
}
