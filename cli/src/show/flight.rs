//! The report at the end of a flight.

use console::Style;
use maverick_api::v1::FlightReport;
use maverick_api::v1::flight_report::Remark;

use super::{count, duration, spend, word};
use crate::output::{Output, one_line};

/// Whether any agent ran, or any bead merged.
pub(crate) fn did_anything(report: &FlightReport) -> bool {
    !report.merged.is_empty()
        || report.spend.iter().flat_map(|spend| &spend.total).any(|total| total.runs > 0)
}

pub(crate) fn forecast(out: Output, report: &FlightReport) {
    out.heading(if report.left.is_empty() {
        "No bead would fly"
    } else {
        "A flight would take these, the ready ones first"
    });
    remarks(out, &report.left);
}

pub(crate) fn report(out: Output, report: &FlightReport) {
    out.heading(match did_anything(report) {
        true => format!(
            "\nMerged {} in {}",
            count(report.merged.len(), "bead"),
            duration(report.seconds)
        ),
        false => "No bead flew".to_owned(),
    });
    let rows = report.merged.iter().map(|bead| {
        let commit = bead.commit.get(..7).unwrap_or("no change").to_owned();
        let unverified = if bead.verified { "" } else { " (unverified)" };
        [one_line(&bead.id), commit, format!("{}{unverified}", one_line(&bead.title))]
    });
    out.table([""; 3], rows);
    report.spend.iter().for_each(|breakdown| spend::breakdown(out, "SPEND", breakdown));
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
