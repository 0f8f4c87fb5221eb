//! Turns what agents report, by the turn or by the session, into the usage of one run.

use maverick_core::Usage;
use serde_json::Value;

use crate::builtin::Tokens;

#[derive(Default)]
pub(super) struct Meter {
    /// Without the cost.
    usage: Usage,
    /// What the session had cost before this run, and has cost in all.
    pub(super) earlier_cost: Option<f64>,
    latest_cost: Option<f64>,
}

impl Meter {
    /// Takes the `usage` of a turn's answer.
    pub(super) fn add_turn(&mut self, report: &Value, tokens: Tokens) {
        if tokens == Tokens::LastCall {
            return;
        }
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
            let before = total.filter(|_| tokens == Tokens::Turn).unwrap_or(0);
            *total = turn.map(|turn| turn.saturating_add(before)).or(*total);
        }
    }

    /// Takes an update, which may give the cost of the whole session.
    pub(super) fn add_update(&mut self, update: &Value) {
        let cost = &update["cost"];
        let dollars =
            cost["amount"].as_f64().filter(|&sum| sum >= 0.0 && cost["currency"] == "USD");
        self.latest_cost = dollars.or(self.latest_cost);
    }

    pub(super) fn session_cost(&self) -> Option<f64> {
        self.latest_cost.or(self.earlier_cost)
    }

    pub(super) fn usage(&self) -> Usage {
        // A sum that has shrunk was begun afresh.
        let since = |sum: f64| sum - self.earlier_cost.filter(|&it| it <= sum).unwrap_or(0.0);
        Usage { cost_usd: self.latest_cost.map(since), ..self.usage }
    }
}
