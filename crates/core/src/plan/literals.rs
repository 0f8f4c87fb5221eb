//! Paths and commands, told apart from the remarks around them.

use std::sync::LazyLock;

use regex::Regex;

use super::blocks::{self, Block, Kind, MAX_DEPTH, regex};
use super::document::Fault;
use crate::text;

/// Marks a fence that holds exactly one path or command, however many lines it has.
pub(super) const VERBATIM: &str = "verbatim";

/// What a list names, and the text that says more than that.
#[derive(Default)]
pub(super) struct Found {
    pub literals: Vec<String>,
    pub remarks: Vec<String>,
}

pub(super) fn paths(blocks: &[Block]) -> Result<Found, Fault> {
    Found::read(blocks, &Reader { line: path_line, fence: path_fence })
}

pub(super) fn commands(blocks: &[Block]) -> Result<Found, Fault> {
    Found::read(blocks, &Reader { line: command_line, fence: command_fence })
}

struct Reader {
    /// Reads the first paragraph of an item.
    line: fn(&Block) -> Result<Found, Fault>,
    /// Reads code in some language, and returns what is left of it too.
    fence: fn(&str, &str) -> (Vec<String>, String),
}

impl Found {
    fn read(blocks: &[Block], reader: &Reader) -> Result<Self, Fault> {
        let mut found = Self::default();
        blocks.iter().try_for_each(|block| found.block(block, reader, 0))?;
        Ok(found)
    }

    fn block(&mut self, block: &Block, reader: &Reader, depth: usize) -> Result<(), Fault> {
        match &block.kind {
            Kind::Code { info } if info == VERBATIM => self.literals.push(block.text.trim().into()),
            Kind::Code { info } => {
                let (language, caption) =
                    info.split_once(char::is_whitespace).unwrap_or((info, ""));
                let (literals, left) = (reader.fence)(language, &block.text);
                self.add(Self::within(&blocks::join([block]), literals, &(left + caption)));
            }
            Kind::Rule => {}
            _ if blocks::says_none(&block.text) => {}
            Kind::Item { .. } if depth < MAX_DEPTH => self.item(block, reader, depth)?,
            Kind::Paragraph if block.text.lines().all(|line| line.starts_with('`')) => {
                for line in blocks::split_at(block, |_| true) {
                    self.add((reader.line)(&line)?);
                }
            }
            _ => self.remarks.push(blocks::join([block])),
        }
        Ok(())
    }

    fn item(&mut self, item: &Block, reader: &Reader, depth: usize) -> Result<(), Fault> {
        let children = item.children();
        let Some((first, rest)) = children.split_first() else { return Ok(()) };
        let has_code = children.iter().any(|child| matches!(child.kind, Kind::Code { .. }));
        let is_label = !rest.is_empty() && first.text.trim_end_matches('*').ends_with([':', '：']);
        if is_label || (has_code && !first.text.starts_with('`')) {
            return children.iter().try_for_each(|child| self.block(child, reader, depth + 1));
        }
        let mut found = (reader.line)(&Block { text: blocks::join([first]), ..first.clone() })?;
        // Under a path or a command, a bullet with only code is one more, and the rest explains.
        let (more, other): (Vec<_>, Vec<_>) = rest.iter().partition(|child| {
            child.is_item() && child.text.starts_with('`') && from_spans(&child.text).is_bare()
        });
        more.iter().for_each(|child| found.add(from_spans(&child.text)));
        if !other.is_empty() {
            found.remarks = vec![item.text.clone()];
        }
        self.add(found);
        Ok(())
    }

    fn add(&mut self, other: Self) {
        self.literals.extend(other.literals.into_iter().filter(|literal| !literal.is_empty()));
        self.remarks.extend(other.remarks);
    }

    fn is_bare(&self) -> bool {
        self.remarks.is_empty()
    }

    /// Literals from `text`, which is kept when what is `left` of it has words.
    fn within(text: &str, literals: Vec<String>, left: &str) -> Self {
        let remarks = left.contains(char::is_alphanumeric).then(|| text.to_owned());
        Self { literals, remarks: remarks.into_iter().collect() }
    }
}

/// The first code span, and those that a comma or an "and" ties to it.
fn from_spans(text: &str) -> Found {
    const TIES: [&str; 13] =
        ["", "and", "then", "and then", "&", "&&", "+", "y", "e", "et", "und", "и", "和"];
    let spans = blocks::spans(text);
    let between = |from: usize, to: usize| text[from..to].trim_matches(|c| ",;、， \n".contains(c));
    let run = spans.chunk_by(|a, b| TIES.contains(&between(a.0.end, b.0.start))).next();
    let Some(run) = run else { return Found::within(text, Vec::new(), text) };
    let left = [&text[..run[0].0.start], &text[run[run.len() - 1].0.end..]].concat();
    Found::within(text, run.iter().map(|span| span.1.trim().to_owned()).collect(), &left)
}

fn path_line(block: &Block) -> Result<Found, Fault> {
    Ok(path_text(&block.text))
}

fn path_text(text: &str) -> Found {
    static REMARK: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\s+(?:[(#]|--?\s|//|->|=>|<!--)|\s*[–—→（：\n]|:\s|:$"));
    static LINK: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[([^\]]+)\]\([^)\s]+\)$"));
    static FILE: LazyLock<Regex> = LazyLock::new(|| regex(r"^(\S*(?:\.\w+|/|\*))[.;,]?(?:\s|$)"));
    let (head, tail) = text.split_at(REMARK.find(text).map_or(text.len(), |at| at.start()));
    let is_label = tail.trim_start_matches([':', '：', '*', ' ']).starts_with('`');
    if !FILE.is_match(head.trim_start_matches('`')) && is_label
        || head.starts_with('`')
        || head.contains('`') && !FILE.is_match(head)
    {
        return from_spans(text);
    }
    let (mut paths, mut left) = (Vec::new(), tail.to_owned());
    for part in head.split(", ").map(str::trim) {
        let part = LINK.captures(part).and_then(|link| link.get(1)).map_or(part, |m| m.as_str());
        let part = unwrapped(part);
        match FILE.captures(part).and_then(|file| file.get(1)) {
            Some(file) => {
                left.push_str(&part[file.end()..]);
                paths.push(file.as_str());
            }
            None if paths.is_empty() || part.contains('/') => paths.push(part),
            None => left.push_str(part),
        }
    }
    let unescaped = |path: &str| {
        let path = path.replace("\\_", "_").replace("\\*", "*");
        path.replace("\\[", "[").replace("\\]", "]")
    };
    let paths = paths.into_iter().filter(|path| !blocks::says_none(path));
    Found::within(text, paths.map(unescaped).collect(), &left)
}

/// A path without bold or quotes. `**/tests/**` is a glob.
fn unwrapped(path: &str) -> &str {
    let marks = [("**", "**"), ("\"", "\""), ("'", "'"), ("“", "”")];
    let inner = marks.iter().find_map(|(open, close)| path.strip_prefix(open)?.strip_suffix(close));
    inner.filter(|inner| !inner.starts_with('/') || !path.starts_with('*')).unwrap_or(path)
}

fn path_fence(_: &str, code: &str) -> (Vec<String>, String) {
    let mut found = Found::default();
    for line in code.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let is_comment = line.starts_with('#');
        found.add(if is_comment { Found::within(line, Vec::new(), line) } else { path_text(line) });
    }
    (found.literals, found.remarks.concat())
}

/// Backticks set a command off from prose, but a bare command may also use them as the shell does.
fn command_line(block: &Block) -> Result<Found, Fault> {
    let line = block.text.as_str();
    let bare = || Ok(Found::within(line, vec![without_prompt(&unwrap_lines(line)).into()], ""));
    let Some((span, _)) = blocks::spans(line).into_iter().next() else { return bare() };
    let lead = line[..span.start].trim_matches(|c: char| c.is_whitespace() || c == '*');
    let is_prose = lead.starts_with(|c: char| c.is_uppercase() || !c.is_ascii())
        && !lead.split_whitespace().next().is_some_and(|word| word.contains('='));
    let ends_line = !line[span.end..].contains(char::is_alphanumeric);
    let is_verb = lead.eq_ignore_ascii_case("run") || is_prose && ends_line && !lead.contains(' ');
    let is_label = lead.ends_with([':', '：', '—']) && !lead.contains(['"', '\'']);
    if lead.is_empty() || is_verb || is_label {
        let mut found = from_spans(line);
        found.literals.iter_mut().for_each(|line| *line = without_prompt(line).to_owned());
        return Ok(found);
    }
    if is_prose {
        return Err(Fault::new(
            block.line,
            format!("Cannot tell what to run in: {}", text::headline(line, 80)),
            "Start the bullet with the command in backticks, or move the sentence to `Procedure`",
        ));
    }
    bare()
}

/// Undoes an editor's wrapping and its no-break spaces.
fn unwrap_lines(command: &str) -> String {
    let command = command.replace("\\\n", "\n").replace('\u{a0}', " ");
    command.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn without_prompt(line: &str) -> &str {
    line.strip_prefix("$ ").unwrap_or(line)
}

/// A command a line, unless the lines depend on each other: then they are one script.
fn command_fence(language: &str, code: &str) -> (Vec<String>, String) {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r"^(?:cd|pushd|export|unset|set|source|\.|trap|if|for|while|until|case)\s",
            r"|^\w+=(?:\S*|\$\(.*\)|'.*'|\x22.*\x22)$|<<|[{(|&]$"
        ))
    });
    if !["", "sh", "bash", "zsh", "shell", "console", "shell-session"].contains(&language) {
        return (Vec::new(), code.to_owned());
    }
    let joined = code.replace("\\\n", "");
    let has_prompts = joined.lines().any(|line| line.trim_start().starts_with("$ "));
    let lines = joined.lines().map(str::trim).filter(|line| !line.is_empty());
    let (commands, other): (Vec<_>, Vec<_>) =
        lines.partition(
            |line| if has_prompts { line.starts_with("$ ") } else { !line.starts_with('#') },
        );
    let mut commands: Vec<_> = commands.into_iter().map(|l| without_prompt(l).to_owned()).collect();
    let ties = |line: &String| SCRIPT.is_match(line) || shlex::split(line).is_none();
    if commands.len() > 1 && commands.iter().any(ties) {
        let script = if has_prompts { commands.join("\n") } else { code.trim().to_owned() };
        commands = vec![format!("set -e\n{script}")];
    }
    (commands, other.concat())
}
