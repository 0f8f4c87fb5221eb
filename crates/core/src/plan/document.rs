//! A document as front matter and named sections, whatever the style of its headings.

use super::blocks::{self, Block, Kind};
use super::front_matter::FrontMatter;
use crate::{Error, Result};

pub(super) struct Document<'a> {
    pub front: FrontMatter<'a>,
    pub sections: Vec<Section>,
}

/// A heading that means something.
pub(super) struct Name {
    pub title: &'static str,
    pub shape: Shape,
    /// Other words for it, in lower case.
    pub aliases: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// Free text, which may have headings of its own.
    Prose,
    List,
    /// Holds parts.
    Group,
    /// A list inside a group.
    Part,
}

pub(super) struct Section {
    pub name: Option<&'static Name>,
    /// As it was written. Empty before the first heading.
    pub heading: String,
    pub line: usize,
    pub blocks: Vec<Block>,
    level: usize,
}

/// Something wrong at a line of the file being read.
pub(super) struct Fault {
    pub line: usize,
    pub cause: String,
    pub hint: String,
}

impl Fault {
    pub(super) fn new(line: usize, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { line, cause: cause.into(), hint: hint.into() }
    }

    pub(super) fn in_file(self, file: &str) -> Error {
        let message = format!("Cannot read `{file}`, line {}", self.line);
        Error::failed(message).cause(self.cause).hint(self.hint)
    }
}

impl<'a> Document<'a> {
    pub(super) fn parse(file: &'a str, text: &str, names: &'static [Name]) -> Result<Self> {
        let text = blocks::unix_lines(text.trim_start_matches('\u{feff}'));
        let (front, body) = FrontMatter::split(file, &text)?;
        let line = 1 + text[..text.len() - body.len()].matches('\n').count();
        let sections = sections(body, line, names).map_err(|fault| fault.in_file(file))?;
        Ok(Self { front, sections })
    }

    /// The fault of a section that must have content and has none.
    pub(super) fn lacks(&self, title: &str, content: &str) -> Fault {
        match self.sections.iter().find(|section| section.title() == title) {
            Some(section) => Fault::new(
                section.line,
                format!("The section `{}` is empty", section.heading),
                format!("Write {content} under it"),
            ),
            None => Fault::new(
                1,
                format!("The section `{title}` is missing"),
                format!("Add the heading `## {title}`, and {content} under it"),
            ),
        }
    }
}

impl Section {
    /// The title of its name. Empty for a section that a person added.
    pub(super) fn title(&self) -> &'static str {
        self.name.map_or("", |name| name.title)
    }

    /// Adds its prose to a text.
    pub(super) fn append_to(&self, text: &mut String) {
        *text = paragraphs([std::mem::take(text), self.prose()]);
    }

    pub(super) fn prose(&self) -> String {
        let end = self.blocks.iter().rposition(|block| block.kind != Kind::Rule);
        blocks::unquote(&blocks::join(&self.blocks[..end.map_or(0, |last| last + 1)]))
    }

    /// The section as Markdown that fits inside another one, without a heading that only repeats
    /// one of the document's `titles`.
    pub(super) fn unless_titled<'t>(&self, titles: impl IntoIterator<Item = &'t str>) -> String {
        let is_title = |title: &str| title.to_lowercase() == self.heading.to_lowercase();
        if self.heading.is_empty() || titles.into_iter().any(is_title) {
            return self.prose();
        }
        paragraphs([format!("### {}", self.heading), self.prose()])
    }

    /// What its reader had no place for, under its title. A remark in the heading counts too.
    pub(super) fn remarks(&self, mut remarks: Vec<String>) -> String {
        if remarks.is_empty() && !self.heading.contains('(') {
            return String::new();
        }
        let heading = if self.heading.contains('(') { &self.heading } else { self.title() };
        remarks.insert(0, format!("**{heading}**"));
        paragraphs(remarks)
    }

    fn new(name: Option<&'static Name>, heading: &str, line: usize, level: usize) -> Self {
        Self { name, heading: heading.to_owned(), line, blocks: Vec::new(), level }
    }

    fn shape(&self) -> Shape {
        self.name.map_or(Shape::Prose, |name| name.shape)
    }
}

/// Joins the texts that are not empty.
pub(super) fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The entries of a list, with their lines. Where there are no bullets, paragraphs are entries.
pub(super) fn entries(blocks: &[Block], remarks: &mut Vec<String>) -> Vec<(usize, String)> {
    let has_items = blocks.iter().any(Block::is_item);
    let mut entries = Vec::new();
    for block in blocks.iter().filter(|block| !block.text.is_empty()) {
        match block.kind {
            Kind::Item { .. } => entries.push((block.line, block.text.clone())),
            Kind::Paragraph if !has_items && !block.text.ends_with([':', '：']) => {
                entries.push((block.line, block.text.clone()));
            }
            Kind::Rule => {}
            _ => remarks.push(blocks::join([block])),
        }
    }
    entries
}

/// Splits a document's body, which starts at `line`.
pub(super) fn sections(
    body: &str,
    line: usize,
    names: &'static [Name],
) -> Result<Vec<Section>, Fault> {
    let blocks = closed_blocks(body, line)?;
    let headings: Vec<_> = (blocks.iter())
        .filter_map(|block| match block.kind {
            Kind::Heading { level } => Some((level, find(&block.text, names)?.title)),
            _ => None,
        })
        .collect();
    let top = headings.iter().map(|heading| heading.0).min().unwrap_or(0);
    let stands_at_top = |name: &Name| headings.contains(&(top, name.title));

    let mut sections = Vec::new();
    let mut open = Section::new(None, "", line, usize::MAX);
    for block in blocks {
        check_for_lost_heading(&block, names)?;
        if let Kind::Heading { level } = block.kind {
            let name = find(&block.text, names);
            let opens = match (open.shape(), name) {
                _ if level <= open.level.max(top) => true,
                (Shape::Group, _) => true,
                (Shape::Prose, Some(name)) => name.shape != Shape::Part && !stands_at_top(name),
                (_, name) => name.is_some(),
            };
            if opens {
                let next = Section::new(name, &block.text, block.line, level);
                sections.push(std::mem::replace(&mut open, next));
                continue;
            }
        }
        match open.shape() {
            Shape::Prose => open.blocks.push(block),
            _ => open.blocks.extend(outdented(block)),
        }
    }
    sections.push(open);
    Ok(sections.into_iter().flat_map(|section| split_group(section, names)).collect())
}

/// The blocks, unless the last one swallows whatever comes after it.
fn closed_blocks(body: &str, line: usize) -> Result<Vec<Block>, Fault> {
    let mut blocks = blocks::parse(&format!("{body}\n\n# end\n"), line);
    match blocks.pop() {
        Some(Block { kind: Kind::Code { .. }, line, .. }) => Err(Fault::new(
            line,
            "The code fence that opens here never closes",
            "Close it with a line of the same marks",
        )),
        Some(Block { kind: Kind::Html, line, .. }) => {
            Err(Fault::new(line, "The comment or tag that opens here never closes", "Close it"))
        }
        _ => Ok(blocks),
    }
}

/// Refuses a line that was meant to open a section, and that Markdown reads as text.
fn check_for_lost_heading(block: &Block, names: &'static [Name]) -> Result<(), Fault> {
    let hint = match block.kind {
        Kind::Paragraph | Kind::Item { .. } => "Put a plain space after the `#`",
        Kind::Html if !block.text.starts_with("<!--") => "Put an empty line above it",
        _ => return Ok(()),
    };
    let mut lines = block.source.lines().zip(block.line..);
    match lines.find(|(text, _)| text.starts_with("##") && find(text, names).is_some()) {
        Some((text, line)) => Err(Fault::new(line, format!("`{text}` is not a heading"), hint)),
        None => Ok(()),
    }
}

/// A list that is indented so far that Markdown takes it for code is still a list.
fn outdented(block: Block) -> Vec<Block> {
    if matches!(block.kind, Kind::Code { .. }) && block.source.starts_with([' ', '\t']) {
        let children = block.children();
        if children.iter().all(Block::is_item) {
            return children;
        }
    }
    vec![block]
}

/// Finds the parts that labels open, such as `**Create:**` or `- Out: billing`.
fn split_group(mut group: Section, names: &'static [Name]) -> Vec<Section> {
    if group.shape() != Shape::Group {
        return vec![group];
    }
    let lines = std::mem::take(&mut group.blocks).into_iter().flat_map(|block| match block.kind {
        Kind::Paragraph => blocks::split_at(&block, |line| label(line, names).is_some()),
        _ => vec![block],
    });
    let (mut sections, mut open) = (Vec::new(), group);
    for block in lines {
        let Some((name, label, rest)) = label(&block.text, names).filter(|_| block.is_item())
        else {
            open.blocks.push(block);
            continue;
        };
        let mut part = Section::new(Some(name), label.trim_matches('*'), block.line, usize::MAX);
        part.blocks = blocks::parse(rest, block.line);
        if let Some(first) = part.blocks.first_mut().filter(|first| first.kind == Kind::Paragraph) {
            first.kind = Kind::Item { boxed: false };
        }
        sections.push(std::mem::replace(&mut open, part));
    }
    sections.push(open);
    sections
}

/// The part that a text opens, its label, and the rest.
fn label<'a>(text: &'a str, names: &'static [Name]) -> Option<(&'static Name, &'a str, &'a str)> {
    let (label, rest) = text.split_once([':', '：', '\n']).unwrap_or((text, ""));
    let name = find(label, names).filter(|name| name.shape == Shape::Part)?;
    let is_path = label.contains(['`', '/']);
    let is_open = label.matches("**").count() == 1;
    (!is_path).then(|| (name, label, rest.strip_prefix("**").filter(|_| is_open).unwrap_or(rest)))
}

/// The name that a heading means, whatever its case, number, emoji, remark in brackets or slip.
fn find(heading: &str, names: &'static [Name]) -> Option<&'static Name> {
    let remark =
        heading.split_once('(').filter(|_| heading.trim_end_matches([':', '*']).ends_with(')'));
    let heading = remark.map_or(heading, |(title, _)| title).to_lowercase();
    let words = heading.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let heading = words.collect::<Vec<_>>().join(" ");
    names.iter().find(|name| {
        let title = name.title.to_lowercase();
        let slips = match title.len() {
            ..8 => 0,
            8..12 => 1,
            _ => 2,
        };
        name.aliases.contains(&heading.as_str())
            || (heading.len().abs_diff(title.len()) <= slips
                && strsim::osa_distance(&heading, &title) <= slips)
    })
}
