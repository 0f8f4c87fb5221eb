//! The repositories that the daemon knows, and what the user allowed in each.

use std::path::{Path, PathBuf};

use maverick_core::consent::Allowed;
use maverick_core::{ProjectId, Result};
use rusqlite::Row;

use crate::db::Json;
use crate::{Db, Store};

#[derive(Clone, Debug, PartialEq)]
pub struct ProjectRow {
    pub id: ProjectId,
    pub key: String,
    pub root: PathBuf,
}

impl Store {
    pub fn projects(&self) -> Result<Vec<ProjectRow>> {
        self.read(|connection| {
            let mut statement = connection.prepare_cached("SELECT id, key, root FROM projects")?;
            Ok(statement.query_map([], project_row)?.collect::<Result<_, _>>()?)
        })
    }

    /// Adds a project, or notes where the one with this key now lives.
    pub fn register(&self, key: &str, root: &Path, prefix: &str) -> Result<ProjectRow> {
        let sql = "INSERT INTO projects (key, root, prefix) VALUES (?, ?, ?)
                   ON CONFLICT (key) DO UPDATE SET root = excluded.root RETURNING id, key, root";
        self.write(|connection| {
            Ok(connection.query_row(sql, (key, root.to_string_lossy(), prefix), project_row)?)
        })
    }
}

fn project_row(row: &Row) -> rusqlite::Result<ProjectRow> {
    let root: String = row.get(2)?;
    Ok(ProjectRow { id: ProjectId(row.get(0)?), key: row.get(1)?, root: root.into() })
}

impl Db<'_> {
    pub fn allowed(&self) -> Result<Allowed> {
        Ok(self.body("SELECT allowed FROM projects WHERE id = ?1", &[])?.unwrap_or_default())
    }

    pub fn put_allowed(&self, allowed: &Allowed) -> Result<()> {
        self.execute("UPDATE projects SET allowed = ?2 WHERE id = ?1", &[&Json(allowed)]).map(drop)
    }
}
