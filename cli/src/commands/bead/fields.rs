//! The flags that `create` and `update` share.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{BeadEdit, Error, FileScope};

use super::when;

/// More than a bead can hold.
const MAX_TEXT: u64 = 16 << 20;

#[derive(Args)]
pub(super) struct Fields {
    /// What is to be done, and why
    #[arg(long, short, alias = "body", value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Read the description from a file, or with `-` from standard input
    #[arg(long, value_name = "FILE", conflicts_with = "description")]
    body_file: Option<PathBuf>,
    /// How it is to be done
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    design: Option<String>,
    /// An acceptance criterion; repeat it for more
    #[arg(long, alias = "acceptance-criteria", value_name = "TEXT", allow_hyphen_values = true)]
    acceptance: Vec<String>,
    /// Anything else worth knowing
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    notes: Option<String>,
    /// From 0, the highest, to 4; also P0 to P4
    #[arg(long, short, value_parser = priority)]
    priority: Option<u32>,
    /// Such as task, bug, feature, chore or epic
    #[arg(long = "type", short = 't', value_name = "TYPE")]
    issue_type: Option<String>,
    /// Who has it. No agent takes a bead that is assigned
    #[arg(long, short, value_name = "NAME")]
    assignee: Option<String>,
    /// The bead that it is part of
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Keep it from being ready until then: 2027-03-01, tomorrow, monday, +2d, "3 hours"
    #[arg(long, value_name = "WHEN", value_parser = when::from_now)]
    defer: Option<String>,
    /// Its name in another tracker
    #[arg(long, value_name = "REF")]
    external_ref: Option<String>,
    /// A word for routes to choose an agent by, such as simple or complex
    #[arg(long, value_name = "WORD")]
    complexity: Option<String>,
    /// A file, folder or glob that the work adds; repeat it for more
    #[arg(long, value_name = "PATH")]
    create: Vec<String>,
    /// One that the work changes
    #[arg(long, value_name = "PATH")]
    modify: Vec<String>,
    /// One that the work must not change
    #[arg(long, value_name = "PATH")]
    protect: Vec<String>,
    /// A shell command that must pass before it merges; repeat it for more
    #[arg(long, alias = "verification", value_name = "COMMAND")]
    verify: Vec<String>,
}

impl Fields {
    pub(super) fn into_edit(self) -> Result<BeadEdit> {
        let Self { create, modify, protect, acceptance, .. } = self;
        let scope = Some(FileScope { create, modify, protect });
        Ok(BeadEdit {
            description: self.body_file.as_deref().map(read_text).transpose()?.or(self.description),
            design: self.design,
            acceptance_criteria: (!acceptance.is_empty()).then(|| acceptance.join("\n")),
            notes: self.notes,
            priority: self.priority,
            issue_type: self.issue_type,
            assignee: self.assignee,
            parent: self.parent,
            defer_until: self.defer,
            external_ref: self.external_ref,
            complexity: self.complexity,
            file_scope: scope.filter(|scope| *scope != FileScope::default()),
            verification: self.verify,
            ..BeadEdit::default()
        })
    }
}

pub(super) fn priority(text: &str) -> Result<u32, &'static str> {
    let number = text.strip_prefix(['p', 'P']).unwrap_or(text).parse().ok();
    number.filter(|number| *number <= 4).ok_or("use 0, the highest, to 4")
}

/// A file, or with `-` standard input.
pub(super) fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    Ok(if path == "-" { Box::new(std::io::stdin()) } else { Box::new(fs_err::File::open(path)?) })
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    std::io::read_to_string(open(path)?.take(MAX_TEXT))
        .map_err(|error| Error::failed(format!("Cannot read `{}`", path.display())).cause(error))
}
