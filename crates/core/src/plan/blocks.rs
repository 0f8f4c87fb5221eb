//! Markdown as a flat row of blocks, each with its source and its line.
//!
//! Text comes from the source and not from the parser's events, so `__init__.py` and `*.rs` stay
//! as they were typed.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// How far readers follow lists inside lists. What lies deeper stays text.
pub(super) const MAX_DEPTH: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Block {
    pub kind: Kind,
    /// The content, without a heading's marks, an item's marker and check box, or a fence.
    pub text: String,
    /// The Markdown, with the blank lines after it.
    pub source: String,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Heading {
        level: usize,
    },
    /// An entry of a list, or a row of a table.
    Item {
        boxed: bool,
    },
    Paragraph,
    Code {
        info: String,
    },
    Html,
    Rule,
    Other,
}

impl Block {
    pub(super) fn is_item(&self) -> bool {
        matches!(self.kind, Kind::Item { .. })
    }

    /// The blocks that this one's text holds.
    pub(super) fn children(&self) -> Vec<Self> {
        parse(&self.text, self.line)
    }
}

/// Splits `source`, which starts at `line`. Every line with text on it is in some block.
pub(super) fn parse(source: &str, mut line: usize) -> Vec<Block> {
    let starts = starts(source);
    let ends: Vec<_> = starts.iter().skip(1).map(|start| start.0).chain([source.len()]).collect();
    line += source[..starts.first().map_or(0, |first| first.0)].matches('\n').count();
    let mut blocks = Vec::new();
    for ((start, kind, text), end) in starts.into_iter().zip(ends) {
        let source = &source[start..end];
        let block = match kind {
            Kind::Item { .. } if text.is_empty() => item(source, line),
            Kind::Heading { .. } | Kind::Item { .. } | Kind::Code { .. } => {
                Block { kind, text, source: source.to_owned(), line }
            }
            _ => Block { kind, text: tidy(source), source: source.to_owned(), line },
        };
        line += source.matches('\n').count();
        match block.kind {
            Kind::Paragraph => blocks.extend(split_at(&block, |line| GLYPH.is_match(line))),
            _ => blocks.push(block),
        }
    }
    blocks
}

/// Where each block's first line starts, its kind, and the text of a heading, a row or code.
fn starts(source: &str) -> Vec<(usize, Kind, String)> {
    let mut starts: Vec<(usize, Kind, String)> = Vec::new();
    let (mut depth, mut covered) = (0, 0);
    // A link's definition has no event.
    let gap = |gap: Range<usize>| {
        let text = source.get(gap.clone())?.trim_start();
        (!text.is_empty()).then(|| (gap.end - text.len(), Kind::Other, String::new()))
    };
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let kind = match (&event, depth) {
            (Event::Start(Tag::List(_) | Tag::Table(_)), 0) => continue,
            (Event::End(TagEnd::List(_) | TagEnd::Table), 0) => continue,
            (Event::Start(tag), 0) => Some(kind_of(tag)),
            (Event::Rule, 0) => Some(Kind::Rule),
            _ => None,
        };
        if let Some(kind) = kind {
            let after_head = matches!(event, Event::Start(Tag::TableRow));
            starts.extend(gap(covered..range.start).filter(|_| !after_head));
            let indent = source[range.clone()].find(|c| !matches!(c, ' ' | '\t' | '\n'));
            starts.push((range.start + indent.unwrap_or(0), kind, String::new()));
            covered = range.end;
        }
        match (&event, starts.last_mut()) {
            (
                Event::Text(part) | Event::Code(part) | Event::InlineHtml(part),
                Some((_, Kind::Heading { .. } | Kind::Code { .. }, text)),
            ) => text.push_str(part),
            (Event::SoftBreak | Event::HardBreak, Some((_, Kind::Heading { .. }, text))) => {
                text.push(' ');
            }
            (Event::Start(Tag::TableCell), Some((_, Kind::Item { .. }, text))) if depth == 1 => {
                let cell = source[range].trim().replace("\\|", "|");
                text.push_str(if text.is_empty() || cell.is_empty() { "" } else { " — " });
                text.push_str(&cell);
            }
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    starts.extend(gap(covered..source.len()));
    for (start, ..) in &mut starts {
        *start = source[..*start].rfind('\n').map_or(0, |newline| newline + 1);
    }
    starts
}

fn kind_of(tag: &Tag) -> Kind {
    match tag {
        Tag::Heading { level, .. } => Kind::Heading { level: *level as usize },
        Tag::Item | Tag::TableRow => Kind::Item { boxed: false },
        Tag::Paragraph => Kind::Paragraph,
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => Kind::Code { info: info.to_lowercase() },
        Tag::CodeBlock(CodeBlockKind::Indented) => Kind::Code { info: String::new() },
        Tag::HtmlBlock => Kind::Html,
        _ => Kind::Other,
    }
}

/// Bullets that word processors write, and a check box with no bullet.
static GLYPH: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*(?:[•◦‣▪●・☐☑☒]|[·–—]\s|[-*+]\xa0|\[[ xX]\]\s)"));
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^([ \t]*(?:(?:[-+*·–—]|[0-9]{1,9}[.)])(?:[^\S\n]{1,4}|$|(?m:$))|[•◦‣▪●・][^\S\n]*)?)",
        r"(\[[ xX]?\](?:\s|$)|[☐☑☒])?"
    ))
});

fn item(source: &str, line: usize) -> Block {
    let marker = MARKER.captures(source);
    let part = |group| marker.as_ref().and_then(|m| m.get(group)).map_or("", |m| m.as_str());
    let indent = part(1).chars().count();
    let lines = source[part(0).len()..].lines().map(|line| {
        let spaces = line.bytes().take(indent).take_while(|&byte| byte == b' ').count();
        line.strip_prefix('\t').unwrap_or(&line[spaces..])
    });
    let text = lines.collect::<Vec<_>>().join("\n").trim().to_owned();
    Block { kind: Kind::Item { boxed: !part(2).is_empty() }, text, source: source.to_owned(), line }
}

/// Makes an item of each line of a paragraph that `opens` one, with the lines that follow it.
pub(super) fn split_at(paragraph: &Block, opens: impl Fn(&str) -> bool) -> Vec<Block> {
    let lines: Vec<_> = paragraph.source.split_inclusive('\n').collect();
    let mut line = paragraph.line;
    let parts = lines.chunk_by(|_, next| !opens(next)).map(|lines| {
        let source = lines.concat();
        let at = line;
        line += lines.len();
        if opens(lines[0]) {
            return item(&source, at);
        }
        Block { kind: Kind::Paragraph, text: tidy(&source), source, line: at }
    });
    parts.collect()
}

/// The source of some blocks, as one text.
pub(super) fn join<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> String {
    tidy(&blocks.into_iter().map(|block| block.source.as_str()).collect::<String>())
}

/// The content of each code span, and where the span lies.
pub(super) fn spans(text: &str) -> Vec<(Range<usize>, String)> {
    let events = Parser::new(text).into_offset_iter();
    let spans = events.filter_map(|(event, range)| match event {
        Event::Code(code) => Some((range, code.into_string())),
        _ => None,
    });
    spans.collect()
}

pub(super) fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Text without the white space that nobody can see.
pub(super) fn tidy(text: &str) -> String {
    unix_lines(text).trim().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// A block quote, inside which no heading, fence or marker affects the document.
pub(super) fn quote(text: &str) -> String {
    tidy(&format!("> {}", text.replace('\n', "\n> ")))
}

pub(super) fn is_quote(text: &str) -> bool {
    text.lines().all(|line| line.starts_with('>'))
}

/// Undoes [`quote`], and tidies.
pub(super) fn unquote(text: &str) -> String {
    if !is_quote(text) {
        return tidy(text);
    }
    let lines = text.lines().map(|line| line.strip_prefix("> ").unwrap_or(&line[1..]));
    tidy(&lines.collect::<Vec<_>>().join("\n"))
}

/// Whether a text only says that there is nothing to list.
pub(super) fn says_none(text: &str) -> bool {
    let word = text.trim_matches(|c| " \n()_*.".contains(c)).to_lowercase();
    ["none", "n/a", "nothing", "-", "–", "—"].contains(&word.as_str()) || text.is_empty()
}

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}
