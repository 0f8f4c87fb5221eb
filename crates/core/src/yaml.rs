//! YAML that people wrote, with errors that they can act on.

use serde::de::DeserializeOwned;
use serde_saphyr::Error as YamlError;

use crate::{Error, Result, text};

/// Reads YAML, of which JSON is a subset. `file` is for messages.
pub fn parse<T: DeserializeOwned>(file: &str, source: &str) -> Result<T> {
    serde_saphyr::from_str(source).map_err(|error| {
        let error = error.without_snippet();
        let line = error.location().map(|at| format!(", line {}", at.line())).unwrap_or_default();
        let (what, word, expected) = match error {
            YamlError::SerdeUnknownField { field, expected, .. } => ("key", field, expected),
            YamlError::SerdeUnknownVariant { variant, expected, .. } => {
                ("value", variant, expected)
            }
            _ => {
                return Error::failed(format!("Cannot read `{file}`{line}"))
                    .cause(error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
                    .hint("Mend the file and try again");
            }
        };
        let nearest = text::nearest(word, expected.iter().copied()).unwrap_or_default();
        Error::failed(format!("Unknown {what} `{word}` in `{file}`{line}"))
            .hint(format!("Did you mean `{nearest}`?"))
    })
}
