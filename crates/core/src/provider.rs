//! What the resolver knows about an agent program.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

/// How much a run may do, from least to most.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Permission {
    /// Changes nothing, and runs no command of the agent's choosing.
    ReadOnly,
    /// Changes only its workspace, and runs no command of the agent's choosing.
    Edit,
    /// Adds the shell, still confined.
    Full,
}

/// A step of the workflow, which can have its own provider, model and effort.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Prd,
    Spec,
    Techspec,
    Tasks,
    Build,
    Fix,
    Review,
    Judge,
    Seal,
    Land,
    Runway,
}

/// What an agent is there to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Generator,
    Decomposer,
    Implementer,
    Reviewer,
    /// Checks a bead's open criteria.
    Verifier,
}

impl Role {
    /// The key under `actors` that holds this role.
    pub fn workflow(self) -> &'static str {
        match self {
            Self::Generator => "plan",
            Self::Decomposer => "refuel",
            Self::Implementer | Self::Reviewer | Self::Verifier => "fly",
        }
    }
}

/// How a provider is spoken to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    Acp,
    /// The prompt on stdin, the result as JSON on stdout.
    Command,
}

/// A built-in or custom agent program, with the project's settings applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Provider {
    pub name: String,
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub protocol: Protocol,
    /// The levels that it can honour.
    pub levels: Vec<Permission>,
    /// Who makes its models, where that is fixed.
    pub family: Option<String>,
    pub recommended: BTreeMap<Stage, Recommendation>,
    /// How to install it, for a built-in provider.
    pub install: Option<String>,
}

/// The model and effort that suit a stage.
#[derive(Clone, Debug, PartialEq)]
pub struct Recommendation {
    pub model: String,
    pub effort: Option<String>,
}

/// A provider's one name: `claude` is `claude-code`.
pub fn canonical_name(name: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, canonical)| canonical)
}

const ALIASES: &[(&str, &str)] = &[("claude", "claude-code")];

impl Provider {
    pub fn aliases(&self) -> impl Iterator<Item = &'static str> {
        ALIASES.iter().filter(|(_, canonical)| *canonical == self.name).map(|(alias, _)| *alias)
    }
}

/// What a run consumed, as far as its provider tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub cached_input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// All the tokens that are known.
    pub fn tokens(&self) -> u64 {
        [self.input_tokens, self.cached_input_tokens, self.output_tokens]
            .into_iter()
            .flatten()
            .fold(0, u64::saturating_add)
    }
}
