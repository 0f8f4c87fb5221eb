//! The ledger, and the jobs whose events it holds.

use jiff::Timestamp;
use maverick_core::job::{Ending, Order};
use maverick_core::ledger::{Entry, Event, Subject};
use maverick_core::{BeadId, JobId, Result, TaskName};
use rusqlite::Row;

use crate::Db;
use crate::db::{Json, Values, nanoseconds};

/// A part of the ledger.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// Up to `limit` entries of a job that come after a cursor.
    Job {
        job: JobId,
        after: i64,
        limit: u32,
    },
    /// A job's entries of one kind.
    OfJob(JobId, &'a str),
    /// The project's entries of one kind, whichever job made them, since this job's first.
    SinceJob(JobId, &'a str),
    Bead(&'a BeadId),
    /// A task's entries of one kind.
    OfTask(&'a TaskName, &'a str),
}

impl Db<'_> {
    /// Gives the new entry's place.
    pub fn append(&self, subject: &Subject, event: &Event) -> Result<i64> {
        self.execute(
            "INSERT INTO ledger (project, at, job, task, bead, kind, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
            &[
                &nanoseconds(Timestamp::now()),
                &subject.job.map(|job| job.0),
                &subject.task.as_ref().map(TaskName::as_str),
                &subject.bead.as_ref().map(BeadId::as_str),
                &event.kind(),
                &Json(event),
            ],
        )?;
        Ok(self.last_row())
    }

    /// Oldest first.
    pub fn entries(&self, selection: Selection) -> Result<Vec<Entry>> {
        self.select_entries("seq, at, job, task, bead, body", selection, entry)
    }

    pub fn count_entries(&self, selection: Selection) -> Result<usize> {
        Ok(self.select_entries("1", selection, |_| Ok(()))?.len())
    }

    fn select_entries<T>(
        &self,
        columns: &str,
        selection: Selection,
        row: fn(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let read = |condition: &str, values: Values| {
            self.rows(&format!("SELECT {columns} FROM ledger WHERE {condition}"), values, row)
        };
        match selection {
            Selection::Job { job, after, limit } => read(
                "+project = ?1 AND job = ?2 AND seq > ?3 ORDER BY seq LIMIT ?4",
                &[&job.0, &after, &limit],
            ),
            Selection::OfJob(job, kind) => {
                read("job = ?2 AND kind = ?3 ORDER BY seq", &[&job.0, &kind])
            }
            Selection::SinceJob(job, kind) => read(
                "project = ?1 AND kind = ?3 AND at >= (SELECT at FROM ledger WHERE job = ?2 ORDER BY seq LIMIT 1) ORDER BY seq",
                &[&job.0, &kind],
            ),
            Selection::Bead(bead) => {
                read("project = ?1 AND bead = ?2 ORDER BY seq", &[&bead.as_str()])
            }
            Selection::OfTask(task, kind) => read(
                "project = ?1 AND task = ?2 AND kind = ?3 ORDER BY seq",
                &[&task.as_str(), &kind],
            ),
        }
    }

    /// The place of the newest entry, in any project.
    pub fn cursor(&self) -> Result<i64> {
        Ok(self.value("SELECT coalesce(max(seq), 0) FROM ledger", &[])?.unwrap_or(0))
    }

    pub fn start_job(&self, order: &Order) -> Result<JobId> {
        self.execute(
            "INSERT INTO jobs (project, running, body) VALUES (?1, 1, ?2)",
            &[&Json(order)],
        )?;
        Ok(JobId(self.last_row()))
    }

    pub fn gates_of_job(&self, job: JobId) -> Result<Option<Vec<String>>> {
        self.body(
            "SELECT gates FROM jobs WHERE project = ?1 AND id = ?2 AND gates IS NOT NULL",
            &[&job.0],
        )
    }

    pub fn put_gates_of_job(&self, job: JobId, gates: &[String]) -> Result<()> {
        self.execute(
            "UPDATE jobs SET gates = ?3 WHERE project = ?1 AND id = ?2",
            &[&job.0, &Json(gates)],
        )
        .map(drop)
    }

    /// The newest flight that was no dry run.
    pub fn last_flight(&self) -> Result<Option<JobId>> {
        let sql = "SELECT id FROM jobs WHERE project = ?1 AND body ->> 'kind' = 'fly' AND NOT body ->> 'dry_run' ORDER BY id DESC LIMIT 1";
        Ok(self.value(sql, &[])?.map(JobId))
    }

    pub fn end_job(&self, job: JobId, ending: Ending) -> Result<()> {
        self.execute("UPDATE jobs SET running = 0 WHERE project = ?1 AND id = ?2", &[&job.0])?;
        let subject = Subject { job: Some(job), ..Subject::default() };
        self.append(&subject, &Event::JobEnded { ending }).map(drop)
    }

    /// Absent if the project has no such job.
    pub fn job_is_running(&self, job: JobId) -> Result<Option<bool>> {
        self.value("SELECT running FROM jobs WHERE project = ?1 AND id = ?2", &[&job.0])
    }

    pub fn running_jobs(&self) -> Result<Vec<(JobId, Order)>> {
        let sql = "SELECT id, body FROM jobs WHERE project = ?1 AND running ORDER BY id";
        self.rows(sql, &[], |row| Ok((JobId(row.get(0)?), row.get::<_, Json<Order>>(1)?.0)))
    }
}

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let at = Timestamp::from_nanosecond(row.get::<_, i64>(1)?.into()).unwrap_or_default();
    let subject = Subject {
        job: row.get::<_, Option<i64>>(2)?.map(JobId),
        task: row.get::<_, Option<String>>(3)?.map(TaskName::new),
        bead: row.get::<_, Option<String>>(4)?.map(BeadId::new),
    };
    Ok(Entry { seq: row.get(0)?, at, subject, event: row.get::<_, Json<Event>>(5)?.0 })
}
