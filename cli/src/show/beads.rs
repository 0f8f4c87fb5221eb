//! Lists of beads.

use maverick_api::v1::{Bead, BriefResponse};

use crate::output::{Output, one_line};

/// What needs a person first, and what is done last.
const STATES: [(&str, &str); 5] = [
    ("human", "Waiting for you"),
    ("flying", "In flight"),
    ("ready", "Ready"),
    ("blocked", "Blocked"),
    ("closed", "Closed"),
];

/// One line for each bead.
pub(crate) fn lines(out: Output, beads: &[Bead]) {
    let width = |of: fn(&Bead) -> &str| beads.iter().map(|bead| of(bead).len().min(30)).max();
    let widths = (width(|b| &b.id), width(|b| &b.status), width(|b| &b.issue_type));
    let (Some(id), Some(status), Some(kind)) = widths else { return };
    let lines = beads.iter().map(|b| {
        let (start, end) = (format!("{:id$}  P{}", b.id, b.priority), titled(b));
        one_line(&format!("{start}  {:status$}  {:kind$}  {end}", b.status, b.issue_type))
    });
    out.line(lines.collect::<Vec<_>>().join("\n"));
}

/// The beads in groups, as lines that a screen can cut to its size.
pub(crate) fn outline(brief: &BriefResponse, human: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (state, title) in STATES {
        let group: Vec<_> = brief.beads.iter().filter(|bead| bead.state == state).collect();
        let more = if brief.more.iter().any(|more| more == state) { "+" } else { "" };
        lines.extend((!group.is_empty()).then(|| format!("{title} ({}{more})", group.len())));
        lines
            .extend(group.iter().map(|bead| one_line(&format!("  {}  {}", bead.id, titled(bead)))));
    }
    lines.extend(lines.is_empty().then(|| nothing(human).to_owned()));
    lines
}

/// What an empty brief says.
pub(crate) fn nothing(human: bool) -> &'static str {
    if human { "Nothing waits for you" } else { "No open beads" }
}

fn titled(bead: &Bead) -> String {
    match bead.detail.as_str() {
        detail if detail.is_empty() || bead.state == "closed" => bead.title.clone(),
        detail => format!("{} ({detail})", bead.title),
    }
}

/// The beads in groups.
pub(crate) fn by_state(out: Output, beads: &[Bead]) {
    let groups = STATES.map(|(state, title)| {
        (title, beads.iter().filter(|bead| bead.state == state).collect::<Vec<_>>())
    });
    for (index, (title, group)) in groups.iter().filter(|(_, group)| !group.is_empty()).enumerate()
    {
        out.heading(format!("{}{title} ({})", if index > 0 { "\n" } else { "" }, group.len()));
        out.table(
            [""; 3],
            group
                .iter()
                .map(|bead| [&bead.id, &bead.title, &bead.detail].map(|text| one_line(text))),
        );
    }
}
