//! The settings under `runtime`: who may run, with what, and how much they may do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Permission, Stage, Usage, canonical_name};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Runtime {
    pub trusted: Vec<String>,
    pub max_permission: Option<Permission>,
    pub default: Choice,
    pub stages: BTreeMap<Stage, Choice>,
    pub routes: Vec<Route>,
    pub timeout_minutes: Option<f64>,
    /// How long an agent may print nothing.
    pub silence_minutes: Option<f64>,
    /// A provider's executable, by its name.
    pub bins: BTreeMap<String, String>,
    /// A provider's model family, by its name.
    pub families: BTreeMap<String, String>,
    /// By model or provider.
    pub prices: BTreeMap<String, Price>,
}

impl Runtime {
    pub fn ceiling(&self) -> Permission {
        self.max_permission.unwrap_or(Permission::Edit)
    }

    pub fn trusts(&self, provider: &str) -> bool {
        self.trusted.iter().any(|name| canonical_name(name) == provider)
    }
}

/// One place's say in how a run is made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission: Option<Permission>,
}

/// A choice for the beads that match.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    #[serde(rename = "match")]
    pub matcher: Matcher,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission: Option<Permission>,
}

/// Every part that is given must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Matcher {
    #[serde(rename = "type")]
    pub issue_type: Option<String>,
    pub label: Option<String>,
    pub labels: Vec<String>,
    pub complexity: Option<String>,
}

/// USD for a million tokens.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Price {
    pub input: f64,
    pub cached_input: Option<f64>,
    pub output: f64,
}

impl Price {
    /// The cost in USD, if the tokens are known.
    pub fn of(&self, usage: &Usage) -> Option<f64> {
        let cached =
            usage.cached_input_tokens.unwrap_or(0) as f64 * self.cached_input.unwrap_or(self.input);
        let fresh =
            usage.input_tokens? as f64 * self.input + usage.output_tokens? as f64 * self.output;
        Some((cached + fresh) / 1e6)
    }
}
