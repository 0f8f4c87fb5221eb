//! Turns what agents report, by the turn or by the session, into the usage of one run.

use maverick_core::Usage;
use serde_json::Value;

#[derive(Default)]
pub(super) struct Meter {
    pub(super) usage: Usage,
}

impl Meter {
    /// Takes the `usage` of a turn's answer.
    pub(super) fn add_turn(&mut self, report: &Value, is_running_sum: bool) {
        let count = |name: &str| report[name].as_u64();
        let sum = |names: &[&str]| {
            names.iter().filter_map(|name| count(name)).reduce(u64::saturating_add)
        };
        let (cached, output) = (count("cachedReadTokens"), count("outputTokens"));
        // Some count cached tokens within the input and some beside it; the total tells which.
        let beside = sum(&["inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens"]);
        let input = match count("totalTokens") {
            Some(total) if Some(total) < beside => {
                count("inputTokens").map(|input| input.saturating_sub(cached.unwrap_or(0)))
            }
            _ => sum(&["inputTokens", "cachedWriteTokens"]),
        };
        let Usage { input_tokens, cached_input_tokens, output_tokens, .. } = &mut self.usage;
        for (total, turn) in
            [(input_tokens, input), (cached_input_tokens, cached), (output_tokens, output)]
        {
            let before = total.filter(|_| !is_running_sum).unwrap_or(0);
            *total = turn.map(|turn| turn.saturating_add(before)).or(*total);
        }
    }

    /// Takes an update, which may give the cost of the whole session.
    pub(super) fn add_update(&mut self, update: &Value, earlier_cost: Option<f64>) {
        if let Some(cost) = cost(update) {
            self.usage.cost_usd =
                Some(cost - earlier_cost.filter(|&earlier| earlier <= cost).unwrap_or(0.0));
        }
    }
}

pub(super) fn cost(update: &Value) -> Option<f64> {
    let cost = &update["cost"];
    cost["amount"].as_f64().filter(|&amount| amount >= 0.0 && cost["currency"] == "USD")
}
