//! Between the engine's types and protobuf. The core never sees the wire.

mod agents;
mod board;
mod inbox;
mod jobs;
mod orders;
pub(crate) mod queue;

use std::fmt::Display;

use maverick_api::v1;
use maverick_core::config::Choice;
use maverick_core::scope::FileScope;
use maverick_core::{Error, ErrorKind, Result, Usage, text};

pub(crate) use self::jobs::Watched;
pub(crate) use self::orders::order;

pub(crate) trait ToWire {
    type Wire;

    fn to_wire(self) -> Self::Wire;
}

pub(crate) fn all<T: ToWire>(items: impl IntoIterator<Item = T>) -> Vec<T::Wire> {
    items.into_iter().map(T::to_wire).collect()
}

pub(crate) fn strings<T: Display>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// On the wire, what is absent is empty.
pub(crate) fn or_empty(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub(crate) fn limit(number: u64) -> Option<usize> {
    usize::try_from(number).ok().filter(|number| *number > 0)
}

/// One of a closed set of words.
pub(crate) fn required<T: strum::VariantArray + Display + Copy>(
    what: &str,
    text: &str,
) -> Result<T> {
    T::VARIANTS.iter().find(|variant| variant.to_string() == text).copied().ok_or_else(|| {
        Error::usage(format!("`{text}` is not a {what}"))
            .hint(format!("Use one of {}", text::quoted(T::VARIANTS)))
    })
}

/// The same, if one is given.
pub(crate) fn word<T: strum::VariantArray + Display + Copy>(
    what: &str,
    text: &str,
) -> Result<Option<T>> {
    (!text.is_empty()).then(|| required(what, text)).transpose()
}

pub(crate) fn choice(choice: v1::Choice) -> Result<Choice> {
    let v1::Choice { provider, model, effort, permission } = choice;
    let permission = word("permission", &permission)?;
    Ok(Choice { provider: given(provider), model: given(model), effort: given(effort), permission })
}

impl ToWire for Error {
    type Wire = v1::Error;

    fn to_wire(self) -> v1::Error {
        let kind = match self.kind {
            ErrorKind::Failed => v1::ErrorKind::Failed,
            ErrorKind::Usage => v1::ErrorKind::Usage,
            ErrorKind::NotFound => v1::ErrorKind::NotFound,
            ErrorKind::Waiting => v1::ErrorKind::Waiting,
            ErrorKind::Refused => v1::ErrorKind::Refused,
            ErrorKind::NeedsConsent => v1::ErrorKind::NeedsConsent,
            ErrorKind::Interrupted => v1::ErrorKind::Interrupted,
        };
        v1::Error {
            kind: kind.into(),
            message: self.message,
            causes: self.causes,
            hint: or_empty(self.hint),
        }
    }
}

impl ToWire for Usage {
    type Wire = v1::Usage;

    fn to_wire(self) -> v1::Usage {
        let Self { input_tokens, cached_input_tokens, output_tokens, cost_usd } = self;
        v1::Usage { input_tokens, cached_input_tokens, output_tokens, cost_usd }
    }
}

impl ToWire for FileScope {
    type Wire = v1::FileScope;

    fn to_wire(self) -> v1::FileScope {
        v1::FileScope { create: self.create, modify: self.modify, protect: self.protect }
    }
}
