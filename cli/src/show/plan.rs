//! A flight plan, and the units that it breaks into.

use maverick_api::v1::{PlanReport, RefuelReport};

use super::count;
use crate::output::{Output, one_line};

pub(crate) fn plan(out: Output, plan: &PlanReport) {
    out.heading(format!("Flight plan {}", plan.task));
    out.line(format!("{}\n", plan.objective));
    out.table(
        [""; 2],
        plan.success_criteria.iter().map(|c| [c.id.clone(), one_line(&c.description)]),
    );
    if !plan.notes.is_empty() {
        out.line(format!("\n{}", plan.notes));
    }
    out.line(format!("\nIt is in {}, for you to read and edit.", plan.path));
}

pub(crate) fn units(out: Output, report: &RefuelReport) {
    let waves = report.units.last().map_or(0, |unit| unit.wave);
    let size = format!("{} in {}", count(report.units.len(), "bead"), count(waves, "wave"));
    out.heading(match report.epic.as_str() {
        "" => format!("Task {} would have {size}", report.task),
        epic => format!("Task {} is epic {epic}: {size}", report.task),
    });
    for wave in report.units.chunk_by(|a, b| a.wave == b.wave) {
        out.line(format!("\nWave {}", wave[0].wave));
        for unit in wave {
            out.line(format!(
                "  {}",
                one_line(format!("{} {}: {}", unit.bead, unit.id, unit.task).trim())
            ));
            if !unit.depends_on.is_empty() {
                out.line(format!("      after {}", unit.depends_on.join(", ")));
            }
            for command in &unit.verification {
                out.line(format!("      $ {}", command.replace('\n', "\n        ")));
            }
        }
    }
    if waves > 1 {
        out.line(format!("\nCritical path: {}", report.critical_path.join(" > ")));
    }
}
