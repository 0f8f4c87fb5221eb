//! Names of things, each its own type so that they cannot be mixed up.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

macro_rules! row_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_id! {
    /// Opaque: imported ids hold any text.
    BeadId
}
text_id! {
    /// Safe as a folder's name and inside a branch's. Text from outside goes through `parse`.
    TaskName
}
text_id! {
    /// A git commit or tree, in full.
    Oid
}
row_id! {
    /// One repository.
    ProjectId
}
row_id! {
    /// A piece of long work that clients can watch.
    JobId
}
row_id! {
    /// One agent process doing one role.
    RunId
}

impl Oid {
    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl BeadId {
    /// The id as one component of a path or a ref. Distinct ids give distinct names.
    pub fn safe_name(&self) -> String {
        if is_safe_name(&self.0) {
            return self.0.clone();
        }
        format!("bead-{}", &crate::text::digest(&self.0)[..12])
    }
}

impl TaskName {
    pub fn parse(text: &str) -> Result<Self> {
        if is_safe_name(text) {
            return Ok(Self::new(text));
        }
        Err(Error::usage(format!("`{text}` cannot name a task")).hint(format!(
            "Use up to {MAX_NAME} letters, digits, `-`, `_` and inner dots, such as `{}`",
            crate::text::slug(text)
        )))
    }

    pub fn branch(&self) -> String {
        format!("maverick/{self}")
    }
}

const MAX_NAME: usize = 80;

pub(crate) fn is_safe_name(text: &str) -> bool {
    text.len() <= MAX_NAME
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && !text.contains("..")
        && !text.ends_with('.')
        && !text.ends_with(".lock")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_name_is_safe_as_a_folder_and_a_branch() {
        for name in ["orders", "v1.2", "bd-a3f.1", "café_2"] {
            assert_eq!(TaskName::parse(name).unwrap().as_str(), name);
        }
        for name in ["", "../x", "a/b", "-rf", "a b", "a..b", "a.", "a.lock", &"x".repeat(81)] {
            assert!(TaskName::parse(name).is_err(), "{name}");
        }
    }

    #[test]
    fn odd_bead_ids_get_distinct_safe_names() {
        let (a, b) = (BeadId::new("a/b").safe_name(), BeadId::new("a b").safe_name());
        assert!(is_safe_name(&a) && is_safe_name(&b) && a != b);
    }
}
