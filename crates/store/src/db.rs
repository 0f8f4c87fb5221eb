//! A transaction on one project, and the few ways that SQL is run in it.

use std::cell::Cell;

use jiff::Timestamp;
use maverick_core::{BeadId, ProjectId, Result};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, Row, Statement, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Db<'a> {
    connection: &'a Connection,
    project: ProjectId,
    pub(crate) beads_changed: Cell<bool>,
}

/// Bound to `?2` onwards: in every statement, `?1` is the project.
pub(crate) type Values<'a> = &'a [&'a dyn ToSql];

impl<'a> Db<'a> {
    pub(crate) fn new(connection: &'a Connection, project: ProjectId) -> Self {
        Self { connection, project, beads_changed: Cell::new(false) }
    }

    pub(crate) fn execute(&self, sql: &str, values: Values) -> Result<usize> {
        let mut statement = self.connection.prepare_cached(sql)?;
        self.bind(&mut statement, values)?;
        Ok(statement.raw_execute()?)
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        values: Values,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        self.bind(&mut statement, values)?;
        Ok(statement.raw_query().mapped(read).collect::<Result<_, _>>()?)
    }

    /// For more rows than should be in memory at once.
    pub(crate) fn each_row(
        &self,
        sql: &str,
        values: Values,
        mut take: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        self.bind(&mut statement, values)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            take(row)?;
        }
        Ok(())
    }

    /// The first column of the first row.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, values: Values) -> Result<Option<T>> {
        Ok(self.rows(sql, values, |row| row.get(0))?.into_iter().next())
    }

    /// The first column of each row, read as JSON.
    pub(crate) fn bodies<T: DeserializeOwned>(&self, sql: &str, values: Values) -> Result<Vec<T>> {
        self.rows(sql, values, |row| Ok(row.get::<_, Json<T>>(0)?.0))
    }

    pub(crate) fn body<T: DeserializeOwned>(&self, sql: &str, values: Values) -> Result<Option<T>> {
        Ok(self.bodies(sql, values)?.into_iter().next())
    }

    pub(crate) fn last_row(&self) -> i64 {
        self.connection.last_insert_rowid()
    }

    fn bind(&self, statement: &mut Statement, values: Values) -> rusqlite::Result<()> {
        let all = [&self.project.0 as &dyn ToSql].into_iter().chain(values.iter().copied());
        (1..=statement.parameter_count())
            .zip(all)
            .try_for_each(|(index, value)| statement.raw_bind_parameter(index, value))
    }
}

/// A value that is stored as JSON text.
pub(crate) struct Json<T>(pub(crate) T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        serde_json::to_string(&self.0)
            .map(ToSqlOutput::from)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?).map(Json).map_err(FromSqlError::other)
    }
}

pub(crate) fn id(row: &Row, column: usize) -> rusqlite::Result<BeadId> {
    row.get::<_, String>(column).map(BeadId::new)
}

/// Times before 1678 and after 2262 sort first and last.
pub(crate) fn nanoseconds(time: Timestamp) -> i64 {
    let nanoseconds = time.as_nanosecond();
    i64::try_from(nanoseconds).unwrap_or(if nanoseconds < 0 { i64::MIN } else { i64::MAX })
}
