//! Import and export. Both go through an unnamed file, so that memory stays small and a slow
//! client holds no transaction open.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use jiff::Timestamp;
use maverick_core::bead::MAX_BEAD;
use maverick_core::bead::deadlock::Cycle;
use maverick_core::bead::jsonl::{self, Line, Record};
use maverick_core::{BeadId, Error, Result};
use maverick_store::Imported;

use crate::{Caller, Project};

/// Where bd keeps its export.
pub(crate) const BD_EXPORT: &str = ".beads/issues.jsonl";
const MAX_RECORDS: usize = 1_000_000;

/// A file on its way in. Nothing reaches the queue until all of it has been read.
pub struct Import {
    spool: BufWriter<File>,
    now: Timestamp,
    lines: usize,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    records: usize,
    /// The place among the records of each id's last one.
    last: HashMap<BeadId, usize>,
    skipped: usize,
}

#[derive(Default)]
pub struct ImportReport {
    pub created: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// Beads that differ from their records, and were left as they are.
    pub kept: Vec<BeadId>,
    /// Lines that are not beads, or that a later line replaces.
    pub skipped: usize,
    pub cycles: Vec<Cycle>,
}

impl Project {
    pub fn begin_import(&self) -> Result<Import> {
        let (partial, last) = Default::default();
        let (spool, now) = (self.spool()?, Timestamp::now());
        Ok(Import { spool, now, lines: 0, partial, records: 0, last, skipped: 0 })
    }

    pub fn finish_import(&self, mut import: Import, by: &Caller) -> Result<ImportReport> {
        import.end_line()?;
        let skipped = import.skipped + import.records - import.last.len();
        let mut report = ImportReport { skipped, ..ImportReport::default() };
        let records = BufReader::new(rewound(import.spool)?).lines();
        self.store.write(|db| {
            for (place, line) in records.enumerate() {
                let record: Record = serde_json::from_str(&line?)?;
                let id = record.bead.id.clone();
                if import.last.get(&id) == Some(&place) {
                    match db.import_bead(record, &by.name)? {
                        Imported::Created => report.created += 1,
                        Imported::Updated => report.updated += 1,
                        Imported::Unchanged => report.unchanged += 1,
                        Imported::Kept => report.kept.push(id),
                    }
                }
            }
            Ok(())
        })?;
        Ok(ImportReport { cycles: self.store.read(|db| db.deadlocks())?, ..report })
    }

    /// Every bead as bd's JSONL, from one moment.
    pub fn export(&self) -> Result<File> {
        let mut spool = self.spool()?;
        self.store.read(|db| db.export(&mut spool))?;
        rewound(spool)
    }

    fn spool(&self) -> Result<BufWriter<File>> {
        Ok(BufWriter::new(tempfile::tempfile_in(self.shared.home.path())?))
    }
}

impl Import {
    /// Takes the next bytes of the file, and fails at the first bad line.
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if self.partial.len() > MAX_BEAD + "\r\n".len() {
                return Err(
                    self.bad_line(Error::usage(format!("It is over {} MiB", MAX_BEAD >> 20)))
                );
            }
            if piece.ends_with(b"\n") {
                self.end_line()?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        match jsonl::read_line(&self.partial, self.now).map_err(|error| self.bad_line(error))? {
            Line::Blank => {}
            Line::Other => self.skipped += 1,
            Line::Tombstone(id) => {
                self.last.remove(&id);
                self.skipped += 1;
            }
            Line::Bead(_) if self.records == MAX_RECORDS => {
                return Err(Error::usage(format!("An import takes at most {MAX_RECORDS} beads"))
                    .hint("Split the file, and import each part"));
            }
            Line::Bead(record) => {
                serde_json::to_writer(&mut self.spool, &record)?;
                self.spool.write_all(b"\n")?;
                self.last.insert(record.bead.id, self.records);
                self.records += 1;
            }
        }
        self.lines += 1;
        self.partial.clear();
        Ok(())
    }

    fn bad_line(&self, error: Error) -> Error {
        Error { kind: maverick_core::ErrorKind::Failed, ..error }
            .context(format!("Cannot read line {}, so nothing was imported", self.lines + 1))
            .hint("Mend or remove that line. The file holds one JSON object a line, in UTF-8")
    }
}

fn rewound(spool: BufWriter<File>) -> Result<File> {
    let mut file = spool.into_inner()?;
    file.rewind()?;
    Ok(file)
}
