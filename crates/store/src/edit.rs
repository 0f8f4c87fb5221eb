//! People's changes to the queue: each is checked against the graph, and leaves a ledger event.

use jiff::Timestamp;
use maverick_core::bead::deadlock::{self, Cycle, Graph};
use maverick_core::bead::jsonl::Record;
use maverick_core::bead::{self, Bead, Edit, MAX_BEAD, edge, status};
use maverick_core::ledger::{Event, Subject};
use maverick_core::progress::Step;
use maverick_core::{BeadId, Error, Result, text};

use crate::Db;
use crate::db::id;

/// What became of an imported record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Imported {
    Created,
    Updated,
    Unchanged,
    /// The bead here is newer, in flight, or a question to a person.
    Kept,
}

impl Db<'_> {
    pub fn create_bead(&self, id: Option<BeadId>, edit: &Edit, by: &str) -> Result<Bead> {
        let id = id.map_or_else(|| self.new_bead_id(edit.parent.iter().flatten().next()), Ok)?;
        bead::check_id(&id)?;
        if self.find_bead(&id)?.is_some() {
            return Err(Error::failed(format!("There is already a bead `{id}`"))
                .hint("Choose another id, or leave `--id` out"));
        }
        if edit.title.is_none() {
            return Err(Error::usage("A bead needs a title"));
        }
        let now = Timestamp::now();
        let blank = Bead { created_by: by.to_owned(), ..Bead::new(id, "", now) };
        let mut bead = blank.clone();
        edit.apply(&mut bead, by, now)?;
        self.put_checked(&blank, &bead)?;
        self.record_change(&bead.id, by, "created it")?;
        Ok(bead)
    }

    pub fn edit_bead(&self, id: &BeadId, edit: &Edit, by: &str) -> Result<Bead> {
        let old = self.bead(id)?;
        let in_flight = self.is_claimed_by_flight(id)?;
        if edit.claim && in_flight {
            return Err(Error::failed(format!("Bead `{id}` is already claimed by a flight")).hint(
                format!("To take it away, run `maverick bead update {id} --assignee NAME`"),
            ));
        }
        if edit.claim && old.ask.is_some() {
            return Err(needs_decision(id));
        }
        let mut bead = old.clone();
        let changes = edit.apply(&mut bead, by, Timestamp::now())?;
        if changes.is_empty() {
            return Ok(old);
        }
        self.check_decides_nothing(&old, &bead)?;
        if in_flight {
            self.check_can_leave_flight(&old, &bead)?;
            // The claim was the flight's: a new assignee has not started.
            if edit.status.is_none() && bead.status == status::IN_PROGRESS && !bead.is_with_agents()
            {
                status::OPEN.clone_into(&mut bead.status);
            }
        }
        self.put_checked(&old, &bead)?;
        self.record_change(id, by, &changes.join(", "))?;
        Ok(bead)
    }

    pub fn import_bead(&self, Record { mut bead, dated }: Record, by: &str) -> Result<Imported> {
        let Some(old) = self.find_bead(&bead.id)? else {
            self.put_bead(&bead)?;
            self.record_change(&bead.id, by, "imported it")?;
            return Ok(Imported::Created);
        };
        if !dated {
            (bead.created_at, bead.updated_at) = (old.created_at.clone(), old.created_at.clone());
        }
        // A record that has been through bd has lost what only Maverick knows.
        if bead.work.is_empty() {
            bead.work = old.work.clone();
        }
        bead.keep_remarks_of(&old);
        if bead == old {
            return Ok(Imported::Unchanged);
        }
        if bead.updated_at.instant() < old.updated_at.instant()
            || old.ask.is_some()
            || serde_json::to_vec(&bead)?.len() > MAX_BEAD
            || self.is_claimed_by_flight(&old.id)?
            || self.question_dropped(&old, &bead)?.is_some()
        {
            return Ok(Imported::Kept);
        }
        self.put_bead(&bead)?;
        self.record_change(&bead.id, by, "updated it by import")?;
        Ok(Imported::Updated)
    }

    /// The deadlocks among the active beads.
    pub fn deadlocks(&self) -> Result<Vec<Cycle>> {
        let sql = "SELECT e.bead, e.kind, e.target FROM edges e
                   CROSS JOIN beads b INDEXED BY beads_by_id ON b.project = ?1 AND b.id = e.bead
                   CROSS JOIN beads t INDEXED BY beads_by_id ON t.project = ?1 AND t.id = e.target
                   WHERE e.project = ?1 AND b.status NOT IN ('closed', 'pinned')
                       AND t.status NOT IN ('closed', 'pinned')";
        deadlock::all(&self.rows(sql, &[], |row| Ok((id(row, 0)?, row.get(1)?, id(row, 2)?)))?)
    }

    /// The type and the bead of up to `limit` edges that point at a bead.
    pub fn edges_to(&self, target: &BeadId, limit: u32) -> Result<Vec<(String, BeadId)>> {
        let sql = "SELECT kind, bead FROM edges INDEXED BY edges_by_target
                   WHERE project = ?1 AND target = ?2 LIMIT ?3";
        self.rows(sql, &[&target.as_str(), &limit], |row| Ok((row.get(0)?, id(row, 1)?)))
    }

    /// Only a decision moves a question on, or frees the bead that waits for it.
    fn check_decides_nothing(&self, old: &Bead, new: &Bead) -> Result<()> {
        let moves = old.status != new.status
            || old.assignee != new.assignee
            || old.defer_until != new.defer_until
            || old.dependencies != new.dependencies;
        if old.ask.is_some() && moves {
            return Err(needs_decision(&old.id));
        }
        self.question_dropped(old, new)?.map_or(Ok(()), |human| Err(needs_decision(&human)))
    }

    /// An open question that `old` waits for and `new` does not.
    fn question_dropped(&self, old: &Bead, new: &Bead) -> Result<Option<BeadId>> {
        for id in old.blockers().filter(|id| new.blockers().all(|kept| kept != *id)) {
            if self.find_bead(id)?.is_some_and(|bead| bead.ask.is_some() && bead.is_active()) {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    fn check_can_leave_flight(&self, old: &Bead, new: &Bead) -> Result<()> {
        let id = &old.id;
        if old.parent() != new.parent() {
            return Err(Error::failed(format!("Bead `{id}` is in flight, so its parent stays"))
                .hint("Let it merge, or end the flight with `maverick stop`"));
        }
        let step = self.progress(id)?.map(|progress| progress.step);
        if !new.is_with_agents() && matches!(step, Some(Step::Merging { .. })) {
            return Err(Error::failed(format!("Bead `{id}` is merging, and cannot be recalled"))
                .hint(format!("See how it ends with `maverick bead show {id}`")));
        }
        Ok(())
    }

    /// Stores a bead, and fails unless it fits and its new edges are sound.
    fn put_checked(&self, old: &Bead, bead: &Bead) -> Result<()> {
        let id = &bead.id;
        if serde_json::to_vec(bead)?.len() > MAX_BEAD {
            return Err(Error::usage(format!("Bead `{id}` would be over {} MiB", MAX_BEAD >> 20))
                .hint("Keep long text in a file of the repository, and name the file"));
        }
        self.put_bead(bead)?;
        for edge in bead.dependencies.iter().filter(|edge| !old.dependencies.contains(edge)) {
            let target = &edge.depends_on_id;
            if !target.as_str().starts_with("external:") {
                self.bead(target)?;
            }
            // No cycle passes through a bead that nothing waits for.
            let is_awaited = bead.parent().is_some() || !self.edges_to(id, 1)?.is_empty();
            let link = (id.clone(), edge.kind.clone(), target.clone());
            if is_awaited && let Some(cycle) = deadlock::through(self, &link)? {
                return Err(Error::failed(format!(
                    "A dependency of `{id}` on `{target}` would deadlock"
                ))
                .cause(format!("It closes the cycle {cycle}"))
                .hint(
                    "A parent waits for its children, and they wait for whatever blocks it. \
                     Break the cycle with `maverick bead dep remove`, or use `--type related`",
                ));
            }
        }
        Ok(())
    }

    fn record_change(&self, id: &BeadId, by: &str, what: &str) -> Result<()> {
        let event = Event::Changed { by: by.to_owned(), what: text::headline(what, 400) };
        self.append(&Subject { bead: Some(id.clone()), ..Subject::default() }, &event).map(drop)
    }
}

impl Graph for Db<'_> {
    fn edges(&self, bead: &BeadId) -> Result<Vec<(String, BeadId)>> {
        let sql = "SELECT kind, target FROM edges WHERE project = ?1 AND bead = ?2";
        self.rows(sql, &[&bead.as_str()], |row| Ok((row.get(0)?, id(row, 1)?)))
    }

    fn children(&self, bead: &BeadId) -> Result<Vec<BeadId>> {
        let sql = "SELECT bead FROM edges WHERE project = ?1 AND target = ?2 AND kind = ?3";
        self.rows(sql, &[&bead.as_str(), &edge::PARENT], |row| id(row, 0))
    }
}

fn needs_decision(id: &BeadId) -> Error {
    Error::refused(format!("Bead `{id}` asks for a decision, and only a decision can move it"))
        .hint(format!("Run `maverick review {id}`"))
}
