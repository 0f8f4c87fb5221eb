//! Work under way: tasks, each bead's progress, verdicts and drafts.

use jiff::Timestamp;
use maverick_core::bead::status;
use maverick_core::progress::Progress;
use maverick_core::task::Task;
use maverick_core::verdict::Verdict;
use maverick_core::{BeadId, Oid, Result, TaskName};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Db;
use crate::db::{Json, nanoseconds};

impl Db<'_> {
    /// Oldest first.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        self.bodies("SELECT body FROM tasks WHERE project = ?1 ORDER BY number", &[])
    }

    pub fn task(&self, name: &TaskName) -> Result<Option<Task>> {
        self.body("SELECT body FROM tasks WHERE project = ?1 AND name = ?2", &[&name.as_str()])
    }

    pub fn task_of_epic(&self, epic: &BeadId) -> Result<Option<Task>> {
        self.body("SELECT body FROM tasks WHERE project = ?1 AND epic = ?2", &[&epic.as_str()])
    }

    pub fn put_task(&self, task: &Task) -> Result<()> {
        let sql = "INSERT INTO tasks (project, name, epic, body) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (project, name) DO UPDATE SET epic = ?3, body = ?4";
        self.execute(sql, &[&task.name.as_str(), &task.epic.as_str(), &Json(task)]).map(drop)
    }

    pub fn progress(&self, bead: &BeadId) -> Result<Option<Progress>> {
        self.body("SELECT body FROM progress WHERE project = ?1 AND bead = ?2", &[&bead.as_str()])
    }

    pub fn put_progress(&self, bead: &BeadId, progress: &Progress) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO progress VALUES (?1, ?2, ?3)";
        self.execute(sql, &[&bead.as_str(), &Json(progress)]).map(drop)
    }

    /// Takes a bead for a flight, if an agent may still have it.
    pub fn claim_for_flight(&self, bead: &BeadId) -> Result<bool> {
        if !self.is_flyable(bead)? {
            return Ok(false);
        }
        self.update_bead(bead, |bead| bead.set_status(status::IN_PROGRESS, Timestamp::now()))?;
        self.execute("INSERT OR IGNORE INTO claims VALUES (?1, ?2)", &[&bead.as_str()])?;
        Ok(true)
    }

    /// Gives a claimed bead back. Unless it was closed or taken meanwhile, it is open again.
    pub fn release_from_flight(&self, bead: &BeadId) -> Result<()> {
        self.execute("DELETE FROM claims WHERE project = ?1 AND bead = ?2", &[&bead.as_str()])?;
        let reopened = self.update_bead(bead, |bead| {
            if bead.is_with_agents() {
                bead.set_status(status::OPEN, Timestamp::now());
            }
        });
        reopened.map(drop)
    }

    pub fn is_claimed_by_flight(&self, bead: &BeadId) -> Result<bool> {
        let sql = "SELECT 1 FROM claims WHERE project = ?1 AND bead = ?2";
        Ok(self.value::<i64>(sql, &[&bead.as_str()])?.is_some())
    }

    pub fn claimed_by_flights(&self) -> Result<Vec<BeadId>> {
        let sql = "SELECT bead FROM claims WHERE project = ?1";
        self.rows(sql, &[], |row| Ok(BeadId::new(row.get::<_, String>(0)?)))
    }

    /// When the next deferred bead wakes.
    pub fn next_waking(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT defer_until FROM beads WHERE project = ?1 AND defer_until > ?2 ORDER BY defer_until LIMIT 1";
        let next: Option<i64> = self.value(sql, &[&nanoseconds(Timestamp::now())])?;
        Ok(next.map(|next| Timestamp::from_nanosecond(next.into())).transpose()?)
    }

    /// The latest verdict of the gate with this key on this tree.
    pub fn verdict(&self, tree: &Oid, key: &str) -> Result<Option<Verdict>> {
        let sql = "SELECT body FROM verdicts WHERE project = ?1 AND tree = ?2 AND gate = ?3";
        self.body(sql, &[&tree.as_str(), &key])
    }

    pub fn put_verdict(&self, tree: &Oid, key: &str, verdict: &Verdict) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO verdicts VALUES (?1, ?2, ?3, ?4)";
        self.execute(sql, &[&tree.as_str(), &key, &Json(verdict)]).map(drop)
    }

    pub fn draft<T: DeserializeOwned>(&self, task: &TaskName, key: &str) -> Result<Option<T>> {
        let sql = "SELECT body FROM drafts WHERE project = ?1 AND task = ?2 AND key = ?3";
        self.body(sql, &[&task.as_str(), &key])
    }

    pub fn put_draft(&self, task: &TaskName, key: &str, draft: &impl Serialize) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO drafts VALUES (?1, ?2, ?3, ?4)";
        self.execute(sql, &[&task.as_str(), &key, &Json(draft)]).map(drop)
    }
}
