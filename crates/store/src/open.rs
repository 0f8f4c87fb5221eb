//! Opening the database. One that is damaged, or newer than this program, is never written to.

use std::path::Path;
use std::time::Duration;

use maverick_core::{Error, Result};
use rusqlite::{Connection, OpenFlags};
use rusqlite_migration::{M, Migrations};

const MIGRATIONS: &[&str] = &[include_str!("../migrations/001-first.sql")];

pub(crate) fn writer(path: &Path) -> Result<Connection> {
    migrated(path, MIGRATIONS)
}

pub(crate) fn reader(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    configured(Connection::open_with_flags(path, flags)?)
}

fn configured(connection: Connection) -> Result<Connection> {
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.set_prepared_statement_cache_capacity(96);
    Ok(connection)
}

fn migrated(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let shown = path.display();
    let version = if path.exists() { inspect(path) } else { Ok(0) }.map_err(|error| {
        error.context(format!("The database `{shown}` is damaged, and was left as it is")).hint(
            "Put a backup in its place, or move it aside to start afresh. \
             Branches and checkpoints are in git, and are not affected",
        )
    })?;
    if version > migrations.len() {
        return Err(Error::failed(format!("The database `{shown}` is newer than this program"))
            .cause(format!(
                "Its format is {version}; this program reads up to {}",
                migrations.len()
            ))
            .hint("Upgrade Maverick"));
    }
    let mut connection = configured(Connection::open(path)?)?;
    if version > 0 && version < migrations.len() {
        keep_copy(&connection, &path.with_extension(format!("format-{version}.db")))?;
    }
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
         PRAGMA journal_size_limit = 8388608",
    )?;
    Migrations::new(migrations.iter().copied().map(M::up).collect()).to_latest(&mut connection)?;
    Ok(connection)
}

/// The format of an existing database, once its schema and its projects have been read.
fn inspect(path: &Path) -> Result<usize> {
    let connection = reader(path)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let tables: u32 =
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |r| r.get(0))?;
    if version == 0 && tables > 0 {
        return Err(Error::failed("It holds tables that are not Maverick's"));
    }
    if version > 0 {
        connection.query_row("SELECT count(*) FROM projects", [], |_| Ok(()))?;
    }
    Ok(version as usize)
}

fn keep_copy(connection: &Connection, copy: &Path) -> Result<()> {
    let partial = copy.with_extension("partial");
    fs_err::write(&partial, "")?;
    connection.execute("VACUUM INTO ?", [partial.to_string_lossy()])?;
    Ok(fs_err::rename(partial, copy)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEXT: &[&str] = &[MIGRATIONS[0], "ALTER TABLE projects ADD COLUMN extra TEXT"];

    #[test]
    fn a_copy_is_kept_before_a_migration() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("m.db");
        let sql = "INSERT INTO projects (key, root, prefix) VALUES ('k', '/r', 'p')";
        migrated(&path, &NEXT[..1]).unwrap().execute(sql, []).unwrap();
        migrated(&path, NEXT).unwrap();
        let copy = migrated(&folder.path().join("m.format-1.db"), &NEXT[..1]).unwrap();
        let root: String = copy.query_row("SELECT root FROM projects", [], |r| r.get(0)).unwrap();
        assert_eq!(root, "/r");
    }

    #[test]
    fn a_newer_or_damaged_database_is_left_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let (newer, damaged) = (folder.path().join("newer.db"), folder.path().join("damaged.db"));
        migrated(&newer, NEXT).unwrap();
        let mut bytes = fs_err::read(&newer).unwrap();
        bytes[100..4096].fill(0xff);
        fs_err::write(&damaged, bytes).unwrap();
        for (path, words) in [(newer, "is newer than this program"), (damaged, "is damaged")] {
            let before = fs_err::read(&path).unwrap();
            let error = migrated(&path, &NEXT[..1]).unwrap_err();
            assert!(error.message.contains(words), "{error}");
            assert!(fs_err::read(&path).unwrap() == before);
        }
    }
}
