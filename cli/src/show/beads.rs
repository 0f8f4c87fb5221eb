//! Lists of beads.

use maverick_api::v1::Bead;

use crate::output::{Output, one_line};

/// The beads in groups: what needs a person first, and what is done last.
pub(crate) fn by_state(out: Output, beads: &[Bead]) {
    let groups = [
        ("human", "Waiting for you"),
        ("flying", "In flight"),
        ("ready", "Ready"),
        ("blocked", "Blocked"),
        ("closed", "Closed"),
    ];
    let groups = groups.map(|(state, title)| {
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
