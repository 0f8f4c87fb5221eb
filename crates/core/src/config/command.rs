//! A command as people write it: a list of arguments, or one line for the shell.

use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

/// A program and its arguments. Empty when the setting is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CommandLine(Vec<String>);

impl CommandLine {
    pub fn new<S: Into<String>>(words: impl IntoIterator<Item = S>) -> Self {
        Self(words.into_iter().map(Into::into).collect())
    }

    /// A line that `sh` reads.
    pub fn shell(line: &str) -> Self {
        if line.trim().is_empty() { Self::default() } else { Self::new(["sh", "-c", line]) }
    }

    pub fn words(&self) -> &[String] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The line, when this is a line for the shell.
    pub fn shell_line(&self) -> Option<&str> {
        match self.0.as_slice() {
            [sh, flag, line] if sh == "sh" && flag == "-c" => Some(line),
            _ => None,
        }
    }

    /// The same command with one more argument, which the shell never interprets.
    #[must_use]
    pub fn with_argument(&self, argument: &str) -> Self {
        match self.shell_line() {
            Some(line) => {
                Self::new(["sh", "-c", &format!("{} \"$@\"", line.trim_end()), "sh", argument])
            }
            None => Self::new(self.0.iter().map(String::as_str).chain([argument])),
        }
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shell_line() {
            Some(line) => f.write_str(line),
            None => {
                let quoter = shlex::Quoter::new().allow_nul(true);
                let line = quoter.join(self.0.iter().map(String::as_str));
                f.write_str(&line.map_err(|_| fmt::Error)?)
            }
        }
    }
}

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CommandVisitor)
    }
}

struct CommandVisitor;

impl<'de> Visitor<'de> for CommandVisitor {
    type Value = CommandLine;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a command, as a list such as `[cargo, test]` or as one quoted line")
    }

    fn visit_unit<E: de::Error>(self) -> Result<CommandLine, E> {
        Ok(CommandLine::default())
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<CommandLine, E> {
        Ok(CommandLine::shell(line))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<CommandLine, A::Error> {
        let mut words = Vec::new();
        while let Some(word) = seq.next_element::<String>()? {
            words.push(word);
        }
        Ok(CommandLine(words))
    }
}
