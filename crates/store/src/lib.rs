//! The queue and the ledger, in SQLite.
//!
//! Each change is one transaction, and is on disk before anyone hears of it. Readers never wait
//! for the writer.

mod beads;
mod db;
mod edit;
mod ledger;
mod open;
mod page;
mod projects;
mod query;
mod spend;
#[cfg(test)]
mod tests;
mod work;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use maverick_core::{ProjectId, Result, lock};
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::watch;
use tokio::task::block_in_place;

pub use crate::db::Db;
pub use crate::edit::Imported;
pub use crate::ledger::Selection;
pub use crate::page::Cursor;
pub use crate::projects::ProjectRow;
pub use crate::query::{Filter, Readiness};
pub use crate::spend::Runs;

/// Idle readers that are kept open.
const SPARE_READERS: usize = 4;

#[derive(Clone)]
pub struct Store(Arc<Connections>);

struct Connections {
    path: PathBuf,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

/// One project's part of the store.
#[derive(Clone)]
pub struct ProjectStore {
    store: Store,
    project: ProjectId,
    any_change: watch::Sender<()>,
    bead_change: watch::Sender<()>,
}

impl Store {
    /// Opens or creates the database, and brings it up to date.
    pub fn open(path: &Path) -> Result<Self> {
        let writer = Mutex::new(open::writer(path)?);
        Ok(Self(Arc::new(Connections { path: path.to_owned(), writer, readers: Mutex::default() })))
    }

    /// Make one for each project, and clone it: only clones hear of each other's changes.
    pub fn project(&self, project: ProjectId) -> ProjectStore {
        let (any_change, bead_change) = (watch::Sender::new(()), watch::Sender::new(()));
        ProjectStore { store: self.clone(), project, any_change, bead_change }
    }

    fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        block_in_place(|| {
            let spare = lock(&self.0.readers).pop();
            let mut connection = spare.map_or_else(|| open::reader(&self.0.path), Ok)?;
            let result = read(&*connection.transaction()?);
            let mut readers = lock(&self.0.readers);
            if readers.len() < SPARE_READERS {
                readers.push(connection);
            }
            result
        })
    }

    fn write<T>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        block_in_place(|| {
            let mut connection = lock(&self.0.writer);
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = write(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }
}

impl ProjectStore {
    /// Reads from one consistent snapshot.
    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.store.read(|connection| read(&Db::new(connection, self.project)))
    }

    /// Makes all the changes, or none if `write` fails.
    pub fn write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let (value, beads_changed) = self.store.write(|connection| {
            let db = Db::new(connection, self.project);
            Ok((write(&db)?, db.beads_changed.get()))
        })?;
        self.any_change.send_replace(());
        if beads_changed {
            self.bead_change.send_replace(());
        }
        Ok(value)
    }

    /// Wakes after each later write.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.any_change.subscribe()
    }

    /// Wakes after each later write that changes a bead.
    pub fn bead_changes(&self) -> watch::Receiver<()> {
        self.bead_change.subscribe()
    }
}
