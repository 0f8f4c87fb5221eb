//! What a run returns.

use jiff::Timestamp;
use maverick_core::{Error, Usage};
use serde::Serialize;

/// How a run went, with secrets masked throughout.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub ending: Ending,
    pub session: Option<String>,
    /// The model and effort in force, where the agent tells.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub usage: Usage,
    /// What was refused, each with the setting that would grant it.
    pub denied: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The arguments of the submit tool, which have its type and passed its check.
    Submitted(serde_json::Value),
    /// The agent's fault: it did not submit, died or ran out of time.
    Failed(String),
    Silent,
    Trouble(Trouble),
    Stopped,
}

/// A provider's fault, which says nothing about the work.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trouble {
    pub kind: TroubleKind,
    pub words: String,
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TroubleKind {
    /// A person must log in again.
    Login,
    /// A rate limit or a quota.
    Limit,
    /// Passes by itself.
    Outage,
    /// It cannot start, its handshake fails, or it does not offer the model.
    Setup,
}

/// The models and efforts that an agent lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offer {
    pub models: Vec<String>,
    pub efforts: Vec<String>,
}

impl Ending {
    pub(crate) fn setup(error: &Error) -> Self {
        let words = with_hint(error);
        Self::Trouble(Trouble { kind: TroubleKind::Setup, words, resets_at: None })
    }
}

impl From<Ending> for Report {
    fn from(ending: Ending) -> Self {
        let usage = Usage::default();
        Self { ending, session: None, model: None, effort: None, usage, denied: Vec::new() }
    }
}

/// An error and its way out, as one text.
pub(crate) fn with_hint(error: &Error) -> String {
    error.hint.as_ref().map_or_else(|| error.to_string(), |hint| format!("{error}. {hint}"))
}
