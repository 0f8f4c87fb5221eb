//! Reading and writing single beads.

use std::collections::HashSet;

use jiff::Timestamp;
use maverick_core::bead::Bead;
use maverick_core::{BeadId, Error, Result};

use crate::Db;
use crate::db::{Json, nanoseconds};
use crate::page::age;

impl Db<'_> {
    pub fn find_bead(&self, id: &BeadId) -> Result<Option<Bead>> {
        self.body("SELECT body FROM beads WHERE project = ?1 AND id = ?2", &[&id.as_str()])
    }

    pub fn bead(&self, id: &BeadId) -> Result<Bead> {
        self.find_bead(id)?.ok_or_else(|| {
            Error::not_found(format!("There is no bead `{id}`"))
                .hint("Find it with `maverick bead list` or `maverick bead search WORDS`")
        })
    }

    /// Adds a bead, or replaces the one with its id.
    pub fn put_bead(&self, bead: &Bead) -> Result<()> {
        self.execute(
            "INSERT INTO beads (project, id, status, priority, issue_type, assignee, age,
                                defer_until, set_apart, body)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             ON CONFLICT (project, id) DO UPDATE SET
                 status = ?3, priority = ?4, issue_type = ?5, assignee = ?6, age = ?7,
                 defer_until = ?8, set_apart = ?9, body = ?10",
            &[
                &bead.id.as_str(),
                &bead.status,
                &bead.priority,
                &bead.issue_type,
                &bead.assignee,
                &age(bead),
                &bead.defer_until.as_ref().map(|time| nanoseconds(time.instant())),
                &(bead.pinned || bead.ephemeral),
                &Json(bead),
            ],
        )?;
        self.beads_changed.set(true);
        // `RETURNING` would open a savepoint, and the text index writes itself out at each one.
        let sql = "SELECT number FROM beads WHERE project = ?1 AND id = ?2";
        let number: Option<i64> = self.value(sql, &[&bead.id.as_str()])?;
        self.index(number.unwrap_or_default(), bead)
    }

    /// Reads, changes and writes one bead.
    pub fn update_bead(&self, id: &BeadId, change: impl FnOnce(&mut Bead)) -> Result<Bead> {
        let mut bead = self.bead(id)?;
        bead.updated_at = Timestamp::now().into();
        change(&mut bead);
        self.put_bead(&bead)?;
        Ok(bead)
    }

    /// An unused id: `PREFIX-a3f1`, or `PARENT.4` for a child.
    pub fn new_bead_id(&self, parent: Option<&BeadId>) -> Result<BeadId> {
        if let Some(parent) = parent {
            // `/` follows `.`, so the range holds exactly the ids that start with `PARENT.`.
            let last: Option<Option<i64>> = self.value(
                "SELECT max(CAST(substr(id, length(?2) + 2) AS INTEGER)) FROM beads
                 WHERE project = ?1 AND id > ?2 || '.' AND id < ?2 || '/'",
                &[&parent.as_str()],
            )?;
            let next = i128::from(last.flatten().unwrap_or(0).max(0)) + 1;
            return Ok(BeadId::new(format!("{parent}.{next}")));
        }
        let prefix: Option<String> =
            self.value("SELECT prefix FROM projects WHERE id = ?1", &[])?;
        let prefix = prefix.unwrap_or_default();
        let random = uuid::Uuid::new_v4().simple().to_string();
        for digits in 4..random.len() {
            let id = BeadId::new(format!("{prefix}-{}", &random[..digits]));
            if self.find_bead(&id)?.is_none() {
                return Ok(id);
            }
        }
        Ok(BeadId::new(format!("{prefix}-{random}")))
    }

    /// The bead, then its parent, and so on to the top.
    pub fn lineage(&self, id: &BeadId) -> Result<Vec<Bead>> {
        let mut line = vec![self.bead(id)?];
        let mut seen = HashSet::from([id.clone()]);
        while let Some(parent) = line.last().and_then(Bead::parent)
            && seen.insert(parent.clone())
            && let Some(parent) = self.find_bead(parent)?
        {
            line.push(parent);
        }
        Ok(line)
    }

    /// The beads that have a `blocks` edge to this one.
    pub fn dependents(&self, id: &BeadId) -> Result<Vec<BeadId>> {
        let sql = "SELECT bead FROM edges WHERE project = ?1 AND target = ?2 AND kind = 'blocks'";
        self.rows(sql, &[&id.as_str()], |row| Ok(BeadId::new(row.get::<_, String>(0)?)))
    }

    /// Writes every bead as a line of JSON, in order of id.
    pub fn export(&self, to: &mut impl std::io::Write) -> Result<()> {
        let sql = "SELECT body FROM beads WHERE project = ?1 ORDER BY id";
        self.each_row(sql, &[], |row| Ok(writeln!(to, "{}", row.get_ref(0)?.as_str()?)?))
    }

    fn index(&self, number: i64, bead: &Bead) -> Result<()> {
        let id = bead.id.as_str();
        self.execute("DELETE FROM edges WHERE project = ?1 AND bead = ?2", &[&id])?;
        // Of two edges on one pair, the first counts.
        for edge in &bead.dependencies {
            let sql = "INSERT OR IGNORE INTO edges VALUES (?1, ?2, ?3, ?4)";
            self.execute(sql, &[&id, &edge.depends_on_id.as_str(), &edge.kind])?;
        }
        self.execute("DELETE FROM labels WHERE bead = ?2", &[&number])?;
        for label in &bead.labels {
            self.execute("INSERT OR IGNORE INTO labels VALUES (?2, ?3)", &[&number, label])?;
        }
        let fields = [&bead.title, &bead.description, &bead.design, &bead.acceptance_criteria];
        let comments = bead.comments.iter().map(|comment| &comment.text);
        let text: Vec<&str> =
            fields.into_iter().chain([&bead.notes]).chain(comments).map(String::as_str).collect();
        let sql = "INSERT OR REPLACE INTO bead_text (rowid, text) VALUES (?2, ?3)";
        self.execute(sql, &[&number, &text.join("\n")]).map(drop)
    }
}
