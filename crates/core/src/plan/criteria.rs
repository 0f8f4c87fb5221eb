//! Criteria and their ids: finding them in text, and numbering those that have none.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::blocks::{self, Block, Kind, MAX_DEPTH, regex};
use super::{AcceptanceCriterion, Criterion, document};
use crate::{Error, Result};

/// Keeps a PRD's own ids, given or at the start of the text, and numbers the other criteria
/// `SC-001` and so on by position. One whose number is taken gets the first free one past the end.
pub fn number_criteria(criteria: Vec<(Option<String>, String)>) -> Result<Vec<Criterion>> {
    let criteria = criteria.into_iter().map(|(given, text)| {
        let text = blocks::tidy(&text);
        let given = given.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join("-");
        let given = dashed(given.trim_matches(|c| "[]*`:.".contains(c)));
        match split_id(&text) {
            (Some(id), rest) if !is_id(&given) || key(&id) == key(&given) => (Some(id), rest),
            _ if is_id(&given) => (Some(given), text),
            // A bare number only repeats the position.
            _ if given.chars().all(|c| c.is_ascii_digit()) || text.is_empty() => (None, text),
            _ => (None, format!("{given}: {text}")),
        }
    });
    number(criteria.collect()).map_err(|flaw| {
        Error::failed(format!("Cannot use criterion {}", flaw.index + 1))
            .cause(flaw.cause)
            .hint(flaw.hint)
    })
}

/// What is wrong with the criterion at `index`.
pub(super) struct Flaw {
    pub index: usize,
    pub cause: String,
    pub hint: &'static str,
}

pub(super) fn number(criteria: Vec<(Option<String>, String)>) -> Result<Vec<Criterion>, Flaw> {
    let mut taken = HashSet::new();
    for (index, (id, text)) in criteria.iter().enumerate() {
        if text.is_empty() {
            let cause = "The criterion has no text".to_owned();
            return Err(Flaw { index, cause, hint: "Say what must be true, or remove it" });
        }
        if let Some(id) = id.as_ref().filter(|id| !taken.insert(key(id))) {
            let cause = format!("An earlier criterion already has the id `{id}`");
            let hint = "Give each criterion its own id, or leave the id out";
            return Err(Flaw { index, cause, hint });
        }
    }
    let mut spare = criteria.len() + 1..;
    let numbered = criteria.into_iter().zip(1..).map(|((id, text), position)| {
        let mut ids = [position].into_iter().chain(&mut spare).map(|n| format!("SC-{n:03}"));
        let id = id.or_else(|| ids.find(|id| !taken.contains(&key(id)))).unwrap_or_default();
        Criterion { id, text }
    });
    Ok(numbered.collect())
}

/// What `SC-001`, `sc-1` and `SC1` have in common.
fn key(id: &str) -> String {
    static PADDING: LazyLock<Regex> = LazyLock::new(|| regex(r"(\pL)[-_]?0*([0-9])"));
    PADDING.replace(&id.to_uppercase(), "$1$2").into_owned()
}

/// Any id. People write it in brackets when it could be a word.
const ID: &str = r"\pL[\pL0-9._‐‑–-]{0,30}[0-9][a-z]?";
/// An id that cannot be anything else.
const USUAL: &str = r"(?i:SC|AC|FR|NFR|REQ|US)[‐‑–_-]?[0-9]+(?:[.-][0-9]+)*[a-z]?";
/// An id if it is set off from the text.
const DASHED: &str = r"\p{Lu}{1,8}(?:-\p{Lu}{1,8})?[‐‑–-][0-9]+(?:[.-][0-9]+)*[a-z]?";
/// What looks like a dashed id and names a standard.
const STANDARDS: [&str; 10] =
    ["AES-", "CVE-", "GPT-", "HTTP-", "ISO-", "PEP-", "RFC-", "SHA-", "TLS-", "UTF-"];
const SEPARATOR: &str = r"(?:[^\S\n]*[:：]|[.)](?:\s|$)|[^\S\n]+-\s|[^\S\n]*[–—])";

fn is_id(text: &str) -> bool {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^{ID}$")));
    WHOLE.is_match(text)
}

fn dashed(id: &str) -> String {
    id.replace(['‐', '‑', '–'], "-")
}

/// The id at the start of a text, and the rest.
fn split_id(text: &str) -> (Option<String>, String) {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
        let (mark, end) = (r"(?:\*\*?|__?|`)", format!(r"(?:{SEPARATOR}|\s|$)"));
        regex(&format!(
            r"(?x)^(?:
                {mark}? \[ ({ID}) \] :? {mark}? {end}
              | {mark}? \( ({USUAL}) \) {mark}? {end}
              | {mark} ({USUAL}|{DASHED}) (?:\x20?[:：.–—-])? {mark} {end}
              | ({USUAL}|{DASHED}) {SEPARATOR}
              | ({USUAL}) (?:\s|$)
            )"
        ))
    });
    // `**AC-1: Login** works`: the emphasis goes on past the id.
    static BOLD_TITLE: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"^\*\*({USUAL}|{DASHED})(?:{SEPARATOR}|\s)")));
    let Some(found) = PREFIX.captures(text).or_else(|| BOLD_TITLE.captures(text)) else {
        return (None, text.to_owned());
    };
    let id = dashed(found.iter().skip(1).flatten().next().map_or("", |id| id.as_str()));
    let prefix = found.get_match().as_str();
    if STANDARDS.iter().any(|name| id.starts_with(name)) && !prefix.contains('[') {
        return (None, text.to_owned());
    }
    let reopened = if prefix.matches("**").count() == 1 { "**" } else { "" };
    (Some(id), format!("{reopened}{}", text[prefix.len()..].trim_start()))
}

/// The id and the text of a plan's criterion.
pub(super) fn read_success(entry: &str) -> (Option<String>, String) {
    let (id, rest) = split_id(entry);
    (id, blocks::unquote(&rest))
}

/// A work unit's criterion: `text [SC-001]`, or `SC-001: text`.
pub(super) fn read_acceptance(entry: &str) -> AcceptanceCriterion {
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(
            r"(?x)(?:
                \s [*_`]* \\?\[ ({ID} (?:(?:[,;]\s*|\]\x20?\[) {ID})*) \\?\]
              | [*_`]{{0,2}} [\[(] ({USUAL} (?:[,;]\s* {USUAL})*) [\])]
            ) [*_`]* (\.?) $"
        ))
    });
    let (trace_ref, text) = match SUFFIX.captures(entry).filter(|_| !blocks::is_quote(entry)) {
        Some(found) => {
            let ids = found.get(1).or(found.get(2)).map_or("", |ids| ids.as_str());
            let ids = ids.split([',', ';', '[', ']']).map(str::trim).filter(|id| !id.is_empty());
            let text = blocks::unquote(entry[..found.get_match().start()].trim_end());
            (Some(ids.map(dashed).collect::<Vec<_>>().join(", ")), text + &found[3])
        }
        None => read_success(entry),
    };
    if text.is_empty() {
        return AcceptanceCriterion { text: blocks::tidy(entry), trace_ref: None };
    }
    AcceptanceCriterion { text, trace_ref }
}

/// The entries of a list of criteria. A heading, a line or a nested item with an id is one too.
pub(super) fn entries(blocks: &[Block], remarks: &mut Vec<String>) -> Vec<(usize, String)> {
    let mut flat = Vec::new();
    for run in blocks.chunk_by(|_, next| !matches!(next.kind, Kind::Heading { .. })) {
        let first = &run[0];
        if matches!(first.kind, Kind::Heading { .. }) && has_id(&first.text) {
            let text = document::paragraphs([first.text.clone(), blocks::join(&run[1..])]);
            flat.push(Block { kind: Kind::Item { boxed: false }, text, ..first.clone() });
        } else {
            run.iter().for_each(|block| flatten(block, 0, &mut flat));
        }
    }
    document::entries(&flat, remarks)
}

fn flatten(block: &Block, depth: usize, flat: &mut Vec<Block>) {
    match block.kind {
        Kind::Paragraph => flat.extend(blocks::split_at(block, has_id)),
        Kind::Item { boxed } if depth < MAX_DEPTH && block.text.contains('\n') => {
            let is_criterion = boxed || has_id(&block.text);
            let (own, nested): (Vec<_>, Vec<_>) = block.children().into_iter().partition(|child| {
                let is_boxed = child.kind == Kind::Item { boxed: true };
                !(child.is_item() && (has_id(&child.text) || is_boxed && !is_criterion))
            });
            if nested.is_empty() {
                return flat.push(block.clone());
            }
            let kind = if is_criterion { block.kind.clone() } else { Kind::Other };
            let text = blocks::join(&own);
            flat.push(Block { kind, source: text.clone(), text, line: block.line });
            nested.iter().for_each(|child| flatten(child, depth + 1, flat));
        }
        _ => flat.push(block.clone()),
    }
}

fn has_id(text: &str) -> bool {
    split_id(text).0.is_some()
}
