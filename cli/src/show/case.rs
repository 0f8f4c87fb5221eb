//! A human bead, laid out to be read on a phone.

use console::Style;
use maverick_api::v1::GetCaseResponse;

use super::word;
use crate::output::{Output, clean};

/// Lines of a diff, and of a failure's output, that are shown unless all are asked for.
const DIFF_LINES: usize = 200;
const OUTPUT_LINES: usize = 20;

pub(crate) fn case(out: Output, case: &GetCaseResponse, full: bool) {
    let (plain, bold) = (Style::new(), Style::new().bold());
    let section = |title: &str| out.wrapped(&bold, "", &format!("\n{title}"));
    let kind = if case.kind.is_empty() { "for you" } else { &case.kind };
    out.wrapped(&bold, "", &format!("{} ({kind})", case.id));
    if !case.about.is_empty() {
        out.wrapped(&plain, "", &format!("About {}: {}", case.about, case.about_title));
    }
    let told = case.description.starts_with(case.title.trim_end_matches('…'));
    let story = if told {
        case.description.clone()
    } else {
        format!("{}\n\n{}", case.title, case.description)
    };
    out.wrapped(&plain, "", &format!("\n{}", story.trim()));
    for (title, items) in [("What was tried", &case.history), ("Findings", &case.findings)] {
        if !items.is_empty() {
            section(title);
            items.iter().for_each(|item| out.wrapped(&plain, "- ", item));
        }
    }
    for failure in &case.failures {
        section(
            format!("{} fails: {}", failure.gate, failure.command).trim_end_matches([':', ' ']),
        );
        let lines: Vec<_> = failure.output.lines().collect();
        let skipped = if full { 0 } else { lines.len().saturating_sub(OUTPUT_LINES) };
        code(
            out,
            (skipped > 0).then_some("…").into_iter().chain(lines[skipped..].iter().copied()),
            |_| Style::new(),
        );
    }
    if !case.account.is_empty() {
        section("The agent's account");
        out.wrapped(&plain, "", &case.account);
    }
    if !case.diff.is_empty() {
        section("The change");
        out.wrapped(&plain, "", case.stat.lines().last().unwrap_or_default().trim());
        diff(out, case, if full { usize::MAX } else { DIFF_LINES });
    }
    if !case.close_reason.is_empty() {
        out.wrapped(&plain, "", &format!("\n{}", case.close_reason));
    }
}

/// What a verb does to this kind of bead.
pub(crate) fn meaning(case: &GetCaseResponse, verb: &str) -> &'static str {
    match (verb, case.kind.as_str()) {
        ("approve", "follow-up") => "file it as a bead",
        ("approve", "question") => "let the agent choose",
        ("approve", "escalation" | "dispute") => "put it away; its bead has moved on",
        ("approve", _) => "accept it",
        ("reject", "follow-up") => "decline it",
        ("reject", "question") => "say no, with guidance",
        ("reject", _) => "make a correction bead",
        ("answer", _) => "tell the agent",
        ("retry", _) => "give the bead fresh rounds",
        ("waive", _) => "set a finding aside",
        ("drop", _) => "close the bead unmerged",
        _ => "put it off for a day",
    }
}

/// The flags that decide it.
pub(crate) fn choices(out: Output, case: &GetCaseResponse) {
    out.wrapped(&Style::new().bold(), "", &format!("\nmaverick review {}", word(&case.id)));
    for verb in &case.verbs {
        let value = match verb.as_str() {
            "reject" | "answer" => " TEXT".to_owned(),
            "waive" => format!(" {}", case.waivable.join("|")),
            _ => String::new(),
        };
        out.wrapped(&Style::new(), "  ", &format!("--{verb}{value}: {}", meaning(case, verb)));
    }
}

fn diff(out: Output, case: &GetCaseResponse, limit: usize) {
    let lines: Vec<_> = case.diff.lines().filter(|line| !line.starts_with("index ")).collect();
    code(out, lines.iter().copied().take(limit), |line| match line.as_bytes() {
        [b'd', ..] => Style::new().bold(),
        [b'+', ..] => Style::new().green(),
        [b'-', ..] => Style::new().red(),
        [b'@', ..] => Style::new().cyan(),
        _ => Style::new(),
    });
    if lines.len() > limit {
        out.wrapped(
            &Style::new().bold(),
            "",
            &format!("… and {} more lines: add --full to see them", lines.len() - limit),
        );
    }
}

/// Lines that keep their spacing. Each goes on, indented, where the screen ends.
fn code<'a>(out: Output, lines: impl Iterator<Item = &'a str>, style: impl Fn(&str) -> Style) {
    let width = out.width();
    for line in lines {
        let (mut row, mut used) = (String::new(), 0);
        for c in clean(line).replace('\t', "    ").chars() {
            let wide = console::measure_text_width(c.encode_utf8(&mut [0; 4]));
            if used + wide > width {
                out.styled(&style(line), std::mem::replace(&mut row, "  ".to_owned()));
                used = 2;
            }
            row.push(c);
            used += wide;
        }
        out.styled(&style(line), row);
    }
}
