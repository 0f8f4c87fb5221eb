//! A moment that remembers how it was written.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An RFC 3339 time. The text is kept, so that an import and an export change nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time {
    text: String,
    instant: Timestamp,
}

impl Time {
    pub fn instant(&self) -> Timestamp {
        self.instant
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        Self { text: instant.to_string(), instant }
    }
}

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(instant) => Ok(Self { text, instant }),
            Err(_) => Err(format!("`{text}` is not a time such as `2027-01-31T09:00:00Z`")),
        }
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.text
    }
}
