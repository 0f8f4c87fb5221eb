//! Budgets. They are read from the ledger, so they survive a restart.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maverick_core::config::Budget;
use maverick_core::{Error, ErrorKind, Result, TaskName};
use maverick_store::{Db, Runs};

use crate::settings::Settings;

/// Fails if a budget is spent. Call it in the transaction that records the run's start, so that
/// runs which start together cannot all take the last place.
pub(super) fn check(db: &Db, settings: &Settings, task: &TaskName) -> Result<()> {
    let (own, merged) = (&settings.own.limits, &settings.config.limits);
    let of_task = format!("Task `{task}` has spent its budget");
    // The user's own budgets hold whatever a repository says, and their day counts all projects.
    let budgets: [(&Budget, Runs, &str, &str); 4] = [
        (&merged.budgets, Runs::OfTask(task), &of_task, "budgets"),
        (&own.budgets, Runs::OfTask(task), &of_task, "budgets"),
        (
            &merged.daily_budgets,
            Runs::Since(midnight()),
            "This project has spent today's budget",
            "dailyBudgets",
        ),
        (
            &own.daily_budgets,
            Runs::EverywhereSince(midnight()),
            "Your projects have spent today's budget",
            "dailyBudgets",
        ),
    ];
    for (budget, runs, what, section) in
        budgets.into_iter().filter(|(budget, ..)| !budget.is_unlimited())
    {
        if let Some((key, limit)) = budget.reached(&db.committed_spend(runs)?) {
            return Err(Error::new(ErrorKind::Waiting, format!("{what} of {limit}"))
                .hint(format!("The work so far is kept. To go on, raise `loop.{section}.{key}`, and run the command again")));
        }
    }
    Ok(())
}

/// The start of today, on the daemon's machine.
pub(crate) fn midnight() -> Timestamp {
    let (zone, now) = (TimeZone::system(), Timestamp::now());
    zone.to_timestamp(zone.to_datetime(now).start_of_day()).unwrap_or(now)
}
