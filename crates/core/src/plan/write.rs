//! Writes documents in which an agent's text stays text.
//!
//! Each value is written plainly if the reader gives it back unchanged, and is otherwise put in a
//! block quote or a fence, which the reader takes off again.

use super::blocks::{self, Block, Kind, quote, tidy};
use super::document::{self, Fault, Name, paragraphs};
use super::literals::{Found, VERBATIM};
use super::{AcceptanceCriterion, Criterion, criteria};

pub(super) fn document(front: &[(&str, String)], sections: Vec<String>) -> String {
    let front: String = front.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
    format!("---\n{front}---\n\n{}\n", paragraphs(sections))
}

/// Nothing when `body` is empty.
pub(super) fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("## {title}\n\n{body}") }
}

/// A section of parts. The empty ones are there for a person to fill.
pub(super) fn group(title: &str, parts: [(&str, String); 3]) -> String {
    let parts = parts.into_iter().flat_map(|(title, body)| [format!("### {title}"), body]);
    section(title, paragraphs(parts))
}

pub(super) fn prose(title: &str, text: &str, names: &'static [Name]) -> String {
    let text = tidy(text);
    let plain = section(title, text.clone());
    let read = document::sections(&plain, 1, names).unwrap_or_default();
    if text.is_empty() || matches!(read.as_slice(), [_, only] if only.prose() == text) {
        return plain;
    }
    section(title, quote(&text))
}

pub(super) fn texts(texts: &[String]) -> String {
    lines(texts.iter().map(|text| tidy(text)).filter(|text| !text.is_empty()).map(|text| {
        let forms = [text.clone(), quote(&text)];
        bullet(&forms, document::entries, |entry| blocks::unquote(entry) == text)
    }))
}

pub(super) fn success(criteria: &[Criterion]) -> String {
    lines(criteria.iter().map(|Criterion { id, text }| {
        let (id, text) = (tidy(id), tidy(text));
        let forms = [
            format!("[ ] {id}: {text}"),
            format!("[ ] [{id}] {text}"),
            format!("[ ] [{id}]\n{}", quote(&text)),
        ];
        let wanted = (Some(id), text);
        bullet(&forms, criteria::entries, |entry| criteria::read_success(entry) == wanted)
    }))
}

pub(super) fn acceptance(criteria: &[AcceptanceCriterion]) -> String {
    let criteria = criteria.iter().filter(|criterion| !criterion.text.trim().is_empty());
    lines(criteria.map(|criterion| {
        let text = tidy(&criterion.text);
        let ids = criterion.serves().map(tidy).collect::<Vec<_>>().join(", ");
        let trace_ref = Some(ids).filter(|ids| !ids.is_empty());
        let trace = trace_ref.as_ref().map(|ids| format!("[{ids}]")).unwrap_or_default();
        let plain = tidy(&format!("{text} {trace}"));
        // The last form is for a reference that is no id, which becomes part of the text.
        let forms = [plain.clone(), paragraphs([quote(&text), trace]), quote(&plain)];
        let wanted = AcceptanceCriterion { text, trace_ref };
        bullet(&forms, criteria::entries, |entry| criteria::read_acceptance(entry) == wanted)
    }))
}

/// Paths or commands, for the reader `read`.
pub(super) fn literals(literals: &[String], read: fn(&[Block]) -> Result<Found, Fault>) -> String {
    let literals = literals.iter().map(|literal| blocks::unix_lines(literal.trim()));
    lines(literals.filter(|literal| !literal.is_empty()).map(|literal| {
        let longest = literal.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let (ticks, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
        let span = format!("- {ticks}{pad}{literal}{pad}{ticks}");
        let fits = !literal.contains('\n')
            && read(&blocks::parse(&span, 1)).is_ok_and(|read| read.literals == [literal.as_str()]);
        if fits { span } else { format!("{ticks}``{VERBATIM}\n{literal}\n{ticks}``") }
    }))
}

type Entries = fn(&[Block], &mut Vec<String>) -> Vec<(usize, String)>;

/// The first form that makes one entry which `reads` right, or else the last.
fn bullet(forms: &[String], entries: Entries, reads: impl Fn(&str) -> bool) -> String {
    let mut bullet = String::new();
    for form in forms {
        bullet = tidy(&format!("- {}", form.replace('\n', "\n  ")));
        let blocks = blocks::parse(&bullet, 1);
        let is_one_item = matches!(blocks.as_slice(), [Block { kind: Kind::Item { .. }, .. }]);
        if is_one_item && matches!(&*entries(&blocks, &mut Vec::new()), [only] if reads(&only.1)) {
            break;
        }
    }
    bullet
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.collect::<Vec<_>>().join("\n")
}
