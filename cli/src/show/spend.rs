//! What runs cost. Where a provider did not tell, it says so and does not guess.

use maverick_api::v1::{Breakdown, Spend, Usage};

use super::{count, duration};
use crate::output::{Output, one_line};

/// The most expensive beads that are shown.
const BEADS: usize = 10;

pub(crate) fn breakdown(out: Output, title: &str, spend: &Breakdown) {
    let Some(total) = spend.total.as_ref().filter(|total| total.runs > 0) else { return };
    let beads = spend.by_bead.iter().filter(|line| !line.name.is_empty()).take(BEADS);
    let lines = [
        ("role", spend.by_role.iter().collect::<Vec<_>>()),
        ("provider", spend.by_provider.iter().collect()),
        ("bead", beads.collect()),
    ];
    let lines = lines.into_iter().flat_map(|(kind, lines)| {
        lines.into_iter().map(move |line| row(format!("{kind} {}", one_line(&line.name)), line))
    });
    out.line("");
    out.table(
        [title, "RUNS", "TIME", "TOKENS", "COST"],
        [row("total".to_owned(), total)].into_iter().chain(lines),
    );
}

pub(crate) fn tokens(usage: &Usage) -> String {
    let known =
        [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens].into_iter().flatten();
    known.reduce(u64::saturating_add).map_or("unknown".to_owned(), |tokens| tokens.to_string())
}

pub(crate) fn cost(usage: &Usage) -> String {
    usage.cost_usd.map_or("unknown".to_owned(), |cost| format!("${cost:.2}"))
}

fn row(name: String, spend: &Spend) -> [String; 5] {
    let usage = spend.usage.unwrap_or_default();
    let partly = |known: String, unknown: u64| match unknown {
        unknown if unknown > 0 && unknown < spend.runs => {
            format!("{known} + {} unknown", count(unknown, "run"))
        }
        _ => known,
    };
    let (tokens, cost) =
        (partly(tokens(&usage), spend.unknown_tokens), partly(cost(&usage), spend.unknown_cost));
    [name, spend.runs.to_string(), duration(spend.seconds), tokens, cost]
}
