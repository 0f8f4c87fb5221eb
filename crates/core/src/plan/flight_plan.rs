//! `flight-plan.md`.

use jiff::civil::Date;
use serde::Deserialize;

use super::document::{self, Document, Fault, Name, Shape, paragraphs};
use super::{FlightPlan, blocks, criteria, front_matter, write};
use crate::Result;

const OBJECTIVE: &str = "Objective";
const CRITERIA: &str = "Success Criteria";
const SCOPE: &str = "Scope";
const IN: &str = "In";
const OUT: &str = "Out";
const BOUNDARIES: &str = "Boundaries";
const CONTEXT: &str = "Context";
const CONSTRAINTS: &str = "Constraints";
const NOTES: &str = "Notes";

const NAMES: &[Name] = &[
    Name { title: OBJECTIVE, shape: Shape::Prose, aliases: &["goal"] },
    Name { title: CRITERIA, shape: Shape::List, aliases: &["acceptance criteria", "criteria"] },
    Name { title: SCOPE, shape: Shape::Group, aliases: &[] },
    Name { title: IN, shape: Shape::Part, aliases: &["in scope", "included"] },
    Name { title: OUT, shape: Shape::Part, aliases: &["out of scope", "excluded", "non goals"] },
    Name { title: BOUNDARIES, shape: Shape::Part, aliases: &["boundary"] },
    Name { title: CONTEXT, shape: Shape::Prose, aliases: &[] },
    Name { title: CONSTRAINTS, shape: Shape::List, aliases: &[] },
    Name { title: NOTES, shape: Shape::Prose, aliases: &[] },
];

const KEYS: &[&str] = &["name", "version", "created", "depends-on-plans", "objective", "scope"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Front {
    name: Option<String>,
    #[serde(rename = "depends-on-plans", alias = "depends_on_plans")]
    #[serde(deserialize_with = "front_matter::names")]
    depends_on_plans: Vec<String>,
    /// Generated plans repeat their objective and scope here.
    objective: Option<String>,
    scope: Option<FrontScope>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontScope {
    in_scope: Vec<String>,
    out_of_scope: Vec<String>,
    boundaries: Vec<String>,
}

impl FlightPlan {
    /// Reads the plan of the task `name`. `file` is for messages.
    pub fn parse(file: &str, name: &str, text: &str) -> Result<Self> {
        let document = Document::parse(file, text, NAMES)?;
        let front: Front = document.front.read()?;
        let mut plan = Self { name: name.to_owned(), ..Self::default() };
        let (mut entries, mut others) = (Vec::new(), Vec::new());
        for section in &document.sections {
            let mut remarks = Vec::new();
            let mut list = || {
                let entries = document::entries(&section.blocks, &mut remarks);
                entries.into_iter().map(|(_, text)| blocks::unquote(&text))
            };
            match section.title() {
                OBJECTIVE => section.append_to(&mut plan.objective),
                CRITERIA => entries.extend(criteria::entries(&section.blocks, &mut remarks)),
                SCOPE | IN => plan.in_scope.extend(list()),
                OUT => plan.out_of_scope.extend(list()),
                BOUNDARIES => plan.boundaries.extend(list()),
                CONTEXT => section.append_to(&mut plan.context),
                CONSTRAINTS => plan.constraints.extend(list()),
                NOTES => section.append_to(&mut plan.notes),
                _ => {
                    let titles = [Some(name), front.name.as_deref()];
                    others.push(section.unless_titled(titles.into_iter().flatten()));
                    continue;
                }
            }
            others.push(section.remarks(remarks));
        }
        others.push(document.front.others(KEYS)?);
        others.push(plan.take_from(front));
        plan.notes = paragraphs([plan.notes].into_iter().chain(others));

        if plan.objective.is_empty() {
            return Err(document.lacks(OBJECTIVE, "what the task must achieve").in_file(file));
        }
        if entries.is_empty() {
            return Err(document.lacks(CRITERIA, "a bullet for each criterion").in_file(file));
        }
        let read = entries.iter().map(|(_, entry)| criteria::read_success(entry));
        plan.criteria = criteria::number(read.collect()).map_err(|flaw| {
            Fault::new(entries[flaw.index].0, flaw.cause, flaw.hint).in_file(file)
        })?;
        Ok(plan)
    }

    /// The plan as a document that [`parse`](Self::parse) reads back.
    pub fn render(&self, created: Date) -> String {
        let mut front = vec![
            ("name", front_matter::scalar(&self.name)),
            ("version", front_matter::scalar("1")),
            ("created", created.to_string()),
        ];
        if !self.depends_on_plans.is_empty() {
            front.push(("depends-on-plans", front_matter::list(&self.depends_on_plans)));
        }
        let scope =
            [(IN, &self.in_scope), (OUT, &self.out_of_scope), (BOUNDARIES, &self.boundaries)];
        let sections = vec![
            write::prose(OBJECTIVE, &self.objective, NAMES),
            write::section(CRITERIA, write::success(&self.criteria)),
            write::group(SCOPE, scope.map(|(title, texts)| (title, write::texts(texts)))),
            write::prose(CONTEXT, &self.context, NAMES),
            write::section(CONSTRAINTS, write::texts(&self.constraints)),
            write::prose(NOTES, &self.notes, NAMES),
        ];
        write::document(&front, sections)
    }

    /// Fills what the sections left empty, and returns a note on what they overrule.
    fn take_from(&mut self, front: Front) -> String {
        self.depends_on_plans = front.depends_on_plans;
        let mut overruled = Vec::new();
        let differs = |a: &str, b: &str| !a.split_whitespace().eq(b.split_whitespace());
        let objective = blocks::tidy(&front.objective.unwrap_or_default());
        if self.objective.is_empty() {
            self.objective = objective;
        } else if !objective.is_empty() && differs(&objective, &self.objective) {
            overruled.push(format!("- {OBJECTIVE}: {objective}"));
        }
        let scope = front.scope.unwrap_or_default();
        for (title, own, theirs) in [
            (IN, &mut self.in_scope, scope.in_scope),
            (OUT, &mut self.out_of_scope, scope.out_of_scope),
            (BOUNDARIES, &mut self.boundaries, scope.boundaries),
        ] {
            if own.is_empty() {
                *own = theirs;
                continue;
            }
            let extra = theirs.iter().filter(|text| own.iter().all(|own| differs(own, text)));
            overruled.extend(extra.map(|text| format!("- {title}: {text}")));
        }
        if overruled.is_empty() {
            return String::new();
        }
        format!("The sections overrule this, from the front matter:\n\n{}", overruled.join("\n"))
    }
}
