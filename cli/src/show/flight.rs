//! The report at the end of a flight.

use console::Style;
use maverick_api::v1::FlightReport;
use maverick_api::v1::flight_report::Remark;

use super::{cost, count, duration, tokens, word};
use crate::output::{Output, one_line};

pub(crate) fn report(out: Output, report: &FlightReport) {
    if report.runs == 0 && report.merged.is_empty() {
        out.heading("No bead flew");
    } else {
        out.heading(format!(
            "\nMerged {} in {}",
            count(report.merged.len(), "bead"),
            duration(report.seconds)
        ));
        let rows = report.merged.iter().map(|bead| {
            let commit = bead.commit.get(..7).unwrap_or("no change").to_owned();
            let unverified = if bead.verified { "" } else { " (unverified)" };
            [one_line(&bead.id), commit, format!("{}{unverified}", one_line(&bead.title))]
        });
        if !report.merged.is_empty() {
            out.table([""; 3], rows);
        }
        let usage = report.usage.unwrap_or_default();
        out.line(format!(
            "{}; tokens: {}; cost: {}",
            count(report.runs, "agent run"),
            tokens(&usage),
            cost(&usage)
        ));
    }
    if !report.left.is_empty() {
        out.heading("\nNot merged");
        remarks(out, &report.left);
    }
    if let Some(first) = report.actions.first() {
        out.styled(&Style::new().bold().yellow(), "\nACTION REQUIRED");
        remarks(out, &report.actions);
        out.line(format!("Decide with `maverick review {}`", word(&first.id)));
    }
}

fn remarks(out: Output, beads: &[Remark]) {
    out.table(
        [""; 3],
        beads.iter().map(|bead| [&bead.id, &bead.title, &bead.remark].map(|text| one_line(text))),
    );
}
