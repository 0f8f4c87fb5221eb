//! A work unit's file, `NNN-<id>.md`.

use std::path::Path;

use serde::Deserialize;

use super::blocks::Kind;
use super::document::{Document, Fault, Name, Section, Shape, paragraphs};
use super::literals::{self, Found};
use super::{WorkUnit, blocks, criteria, front_matter, write};
use crate::Result;

const TASK: &str = "Task";
const CRITERIA: &str = "Acceptance Criteria";
const SCOPE: &str = "File Scope";
const CREATE: &str = "Create";
const MODIFY: &str = "Modify";
const PROTECT: &str = "Protect";
const PROCEDURE: &str = "Procedure";
const VERIFICATION: &str = "Verification";

const NAMES: &[Name] = &[
    Name { title: TASK, shape: Shape::Prose, aliases: &[] },
    Name { title: CRITERIA, shape: Shape::List, aliases: &["success criteria", "criteria"] },
    Name { title: SCOPE, shape: Shape::Group, aliases: &["files"] },
    Name { title: CREATE, shape: Shape::Part, aliases: &["files to create", "new files"] },
    Name { title: MODIFY, shape: Shape::Part, aliases: &["files to modify", "modified files"] },
    Name {
        title: PROTECT,
        shape: Shape::Part,
        aliases: &["files to protect", "protected", "protected files", "do not touch"],
    },
    Name { title: PROCEDURE, shape: Shape::Prose, aliases: &["instructions"] },
    Name { title: VERIFICATION, shape: Shape::List, aliases: &["verification commands"] },
];

const KEYS: &[&str] =
    &["work-unit", "flight-plan", "sequence", "depends-on", "complexity", "labels"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Front {
    #[serde(alias = "work_unit")]
    work_unit: Option<String>,
    #[serde(alias = "depends_on", deserialize_with = "front_matter::names")]
    depends_on: Vec<String>,
    complexity: Option<String>,
    #[serde(deserialize_with = "front_matter::names")]
    labels: Vec<String>,
}

impl WorkUnit {
    /// Reads a unit. `file` is for messages, and gives the id when the front matter has none.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let document = Document::parse(file, text, NAMES)?;
        let front: Front = document.front.read()?;
        let mut unit = Self {
            id: front.work_unit.unwrap_or_else(|| id_in(file)),
            depends_on: front.depends_on,
            complexity: front.complexity,
            labels: front.labels,
            ..Self::default()
        };
        let mut others = Vec::new();
        for section in &document.sections {
            others.push(unit.take(section).map_err(|fault| fault.in_file(file))?);
        }
        others.push(document.front.others(KEYS)?);
        unit.instructions = paragraphs([unit.instructions].into_iter().chain(others));
        if unit.task.is_empty() {
            return Err(document.lacks(TASK, "what the unit does").in_file(file));
        }
        Ok(unit)
    }

    /// The unit as a document that [`parse`](Self::parse) reads back.
    pub fn render(&self, plan: &str, sequence: usize) -> String {
        let mut front = vec![
            ("work-unit", front_matter::scalar(&self.id)),
            ("flight-plan", front_matter::scalar(plan)),
            ("sequence", sequence.to_string()),
            ("depends-on", front_matter::list(&self.depends_on)),
        ];
        front.extend(self.complexity.iter().map(|text| ("complexity", front_matter::scalar(text))));
        front.extend(
            (!self.labels.is_empty()).then(|| ("labels", front_matter::list(&self.labels))),
        );
        let scope = &self.file_scope;
        let scope = [(CREATE, &scope.create), (MODIFY, &scope.modify), (PROTECT, &scope.protect)];
        let scope = scope.map(|(title, paths)| (title, write::literals(paths, literals::paths)));
        let sections = vec![
            write::prose(TASK, &self.task, NAMES),
            write::section(CRITERIA, write::acceptance(&self.acceptance_criteria)),
            write::group(SCOPE, scope),
            write::prose(PROCEDURE, &self.instructions, NAMES),
            write::section(VERIFICATION, write::literals(&self.verification, literals::commands)),
        ];
        write::document(&front, sections)
    }

    /// Takes in a section, and returns what no field has a place for.
    fn take(&mut self, section: &Section) -> Result<String, Fault> {
        let mut remarks = Vec::new();
        let mut add = |list: &mut Vec<String>, found: Found| {
            list.extend(found.literals);
            remarks = found.remarks;
        };
        let blocks = &section.blocks;
        match section.title() {
            TASK => section.append_to(&mut self.task),
            CRITERIA => {
                let entries = criteria::entries(blocks, &mut remarks);
                let read = entries.iter().map(|(_, entry)| criteria::read_acceptance(entry));
                self.acceptance_criteria.extend(read);
            }
            SCOPE => remarks = remarks_on_scope(section)?,
            CREATE => add(&mut self.file_scope.create, listed(section, literals::paths(blocks)?)?),
            MODIFY => add(&mut self.file_scope.modify, listed(section, literals::paths(blocks)?)?),
            PROTECT => {
                add(&mut self.file_scope.protect, listed(section, literals::paths(blocks)?)?)
            }
            PROCEDURE => section.append_to(&mut self.instructions),
            VERIFICATION => {
                add(&mut self.verification, listed(section, literals::commands(blocks)?)?)
            }
            _ => return Ok(section.unless_titled([self.id.as_str()])),
        }
        Ok(section.remarks(remarks))
    }
}

/// Refuses a list that has words and no entry, since they were probably meant as one.
fn listed(section: &Section, found: Found) -> Result<Found, Fault> {
    let words = section.blocks.iter().find(|block| {
        matches!(block.kind, Kind::Paragraph | Kind::Code { .. }) && !blocks::says_none(&block.text)
    });
    match words.filter(|_| found.literals.is_empty()) {
        Some(words) => Err(Fault::new(
            words.line,
            format!("`{}` has text, but lists nothing", section.heading),
            format!("Give each path or command a bullet, and move other text to `{PROCEDURE}`"),
        )),
        None => Ok(found),
    }
}

/// The text above a file scope's parts, where a path has no meaning.
fn remarks_on_scope(section: &Section) -> Result<Vec<String>, Fault> {
    let found = literals::paths(&section.blocks)?;
    let Some(path) = found.literals.first() else { return Ok(found.remarks) };
    let block = section.blocks.iter().find(|block| block.source.contains(path.as_str()));
    Err(Fault::new(
        block.map_or(section.line, |block| block.line),
        format!("Cannot tell whether to create, modify or protect `{path}`"),
        format!("Put it under `### {CREATE}`, `### {MODIFY}` or `### {PROTECT}`"),
    ))
}

fn id_in(file: &str) -> String {
    let stem = Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    let numbered = stem.split_once('-').filter(|(number, _)| number.parse::<u32>().is_ok());
    numbered.map_or(stem, |(_, id)| id).to_owned()
}
