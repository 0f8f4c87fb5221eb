//! What runs have cost, added up from the ledger.

use jiff::Timestamp;
use maverick_core::spend::{Breakdown, Spend};
use maverick_core::{JobId, Result, TaskName, Usage};
use rusqlite::Row;
use rusqlite::types::Value;

use crate::Db;
use crate::db::nanoseconds;

/// Which runs to add up.
#[derive(Clone, Copy, Debug)]
pub enum Runs<'a> {
    OfJob(JobId),
    OfTask(&'a TaskName),
    Since(Timestamp),
    /// In all projects.
    EverywhereSince(Timestamp),
}

/// Lines of a breakdown that are kept.
const MAX_LINES: usize = 50;

/// A run that a provider's trouble ended before it used anything counts for nothing.
const FREE: &str =
    "body ->> 'outcome' = 'provider-trouble' AND coalesce(body ->> '$.usage.output_tokens', 0) = 0";

impl Db<'_> {
    /// Of the runs that have ended.
    pub fn breakdown(&self, runs: Runs) -> Result<Breakdown> {
        Ok(Breakdown {
            total: self.total(runs)?,
            by_bead: self.grouped(runs, "coalesce(bead, '')")?,
            by_role: self.grouped(runs, "body ->> 'role'")?,
            by_provider: self.grouped(runs, "body ->> 'provider'")?,
        })
    }

    /// What counts against a budget. A run counts from its start.
    pub fn committed_spend(&self, runs: Runs) -> Result<Spend> {
        let (condition, value) = runs.condition();
        let sql = format!(
            "SELECT (SELECT count(*) FROM ledger WHERE {condition} AND kind = 'run-started')
                  - (SELECT count(*) FROM ledger WHERE {condition} AND kind = 'run-ended' AND {FREE})"
        );
        let started: Option<i64> = self.value(&sql, &[&value])?;
        Ok(Spend { runs: started.unwrap_or(0).try_into().unwrap_or(0), ..self.total(runs)? })
    }

    fn total(&self, runs: Runs) -> Result<Spend> {
        Ok(self.grouped(runs, "''")?.pop().unwrap_or_default().1)
    }

    fn grouped(&self, runs: Runs, key: &str) -> Result<Vec<(String, Spend)>> {
        let (condition, value) = runs.condition();
        // `total` adds floats, so no figure that an agent makes up can overflow it.
        let sum = |field: &str| {
            format!(
                "iif(count(body ->> '$.usage.{field}'), total(body ->> '$.usage.{field}'), NULL)"
            )
        };
        let sums = ["input_tokens", "cached_input_tokens", "output_tokens", "cost_usd"]
            .map(sum)
            .join(", ");
        let sql = format!(
            "SELECT {key}, count(*), total(body ->> 'seconds'), {sums},
                    count(body ->> '$.usage.output_tokens'), count(body ->> '$.usage.cost_usd')
             FROM ledger WHERE {condition} AND kind = 'run-ended' AND NOT ({FREE})
             GROUP BY 1 ORDER BY 7 DESC, 3 DESC, 1 LIMIT {MAX_LINES}"
        );
        self.rows(&sql, &[&value], |row| Ok((row.get(0)?, spend(row)?)))
    }
}

impl Runs<'_> {
    fn condition(self) -> (&'static str, Value) {
        match self {
            Self::OfJob(job) => ("job = ?2", job.0.into()),
            Self::OfTask(task) => ("project = ?1 AND task = ?2", task.to_string().into()),
            Self::Since(time) => ("project = ?1 AND at >= ?2", nanoseconds(time).into()),
            Self::EverywhereSince(time) => {
                ("project IN (SELECT id FROM projects) AND at >= ?2", nanoseconds(time).into())
            }
        }
    }
}

fn spend(row: &Row) -> rusqlite::Result<Spend> {
    let count = |index| row.get::<_, u32>(index).map(u64::from);
    let tokens = |index| row.get::<_, Option<f64>>(index).map(|sum| sum.map(|sum| sum as u64));
    let usage = Usage {
        input_tokens: tokens(3)?,
        cached_input_tokens: tokens(4)?,
        output_tokens: tokens(5)?,
        cost_usd: row.get(6)?,
    };
    let runs = count(1)?;
    Ok(Spend {
        runs,
        seconds: row.get(2)?,
        usage,
        unknown_tokens: runs - count(7)?,
        unknown_cost: runs - count(8)?,
    })
}
