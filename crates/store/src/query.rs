//! Lists of beads. Whether one is ready or blocked is worked out here, and never stored.

use jiff::Timestamp;
use maverick_core::bead::Bead;
use maverick_core::{BeadId, Result};
use rusqlite::ToSql;
use rusqlite::types::Value;

use crate::db::{Json, id, nanoseconds};
use crate::{Cursor, Db};

/// Every part that is given must hold. Lists are in order of priority, then newest first.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub readiness: Option<Readiness>,
    /// Any of these.
    pub statuses: Vec<String>,
    pub assignee: Option<String>,
    pub issue_type: Option<String>,
    pub priority: Option<u32>,
    /// All of these.
    pub labels: Vec<String>,
    pub any_label: Vec<String>,
    /// Plain words, each of which starts a word of the bead's text.
    pub words: Option<String>,
    pub except: Option<BeadId>,
    /// Only work for agents: no epics, and nothing that is assigned.
    pub for_agents: bool,
    /// This bead and those below it, at any depth.
    pub under: Option<BeadId>,
    pub limit: Option<usize>,
    pub after: Option<Cursor>,
}

impl Filter {
    /// The agents' beads under `under` that are not closed.
    pub fn unfinished(under: Option<&BeadId>) -> Self {
        let readiness = Some(Readiness::Active);
        Self { readiness, for_agents: true, under: under.cloned(), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// Neither closed nor pinned.
    Active,
    Blocked,
    /// Ready as bd has it, which includes epics and assigned beads.
    Ready,
    /// Ready, and for an agent: no epic, no assignee, no open child, and not held.
    Flyable,
    /// Active work that is neither flyable, nor in flight, nor in the inbox.
    Grounded,
}

const ACTIVE: &str = "b.status NOT IN ('closed', 'pinned')";

/// The active beads that hold up `b` or its active ancestors, each beside the one that it holds up.
const HOLD_UPS: &str = "
    WITH RECURSIVE line (id) AS (
        SELECT b.id
        UNION
        SELECT up.target FROM line
        CROSS JOIN edges up ON up.project = ?1 AND up.bead = line.id AND +up.kind = 'parent-child'
        CROSS JOIN beads parent ON parent.project = ?1 AND parent.id = up.target
        WHERE parent.status NOT IN ('closed', 'pinned')
    )
    SELECT e.target AS target, e.bead AS held FROM line
    CROSS JOIN edges e ON e.project = ?1 AND e.bead = line.id
    WHERE CASE
        WHEN e.kind IN ('blocks', 'conditional-blocks') THEN EXISTS (
            SELECT 1 FROM beads t INDEXED BY beads_by_id
            WHERE t.project = ?1 AND t.id = e.target AND t.status NOT IN ('closed', 'pinned'))
        WHEN e.kind = 'waits-for' THEN EXISTS (
            SELECT 1 FROM edges down
            CROSS JOIN beads child ON child.project = ?1 AND child.id = down.bead
            WHERE down.project = ?1 AND down.target = e.target AND down.kind = 'parent-child'
                AND child.status NOT IN ('closed', 'pinned'))
    END";

/// `?2` is now.
const AWAKE: &str = "
    (b.status = 'open' OR b.status = 'deferred' AND b.defer_until IS NOT NULL)
    AND NOT b.set_apart AND coalesce(b.defer_until, ?2) <= ?2
    AND b.issue_type NOT IN ('merge-request', 'gate', 'molecule', 'message', 'agent', 'role', 'rig')
    AND NOT EXISTS (
        SELECT 1 FROM edges up
        CROSS JOIN beads parent ON parent.project = ?1 AND parent.id = up.target
        WHERE up.project = ?1 AND up.bead = b.id AND +up.kind = 'parent-child'
            AND parent.defer_until > ?2)";

const FOR_AGENTS: &str = "b.issue_type != 'epic' AND b.assignee = ''";

/// Ready as bd has it, yet not for an agent: no work, a person's, or below a deferred bead. The
/// tests that come first in each `AND` only save time.
const HELD: &str = "
    b.issue_type IN ('event', 'convoy')
    OR EXISTS (SELECT 1 FROM labels WHERE bead = b.number AND label = 'human')
    OR instr(b.body, 'is_template') AND json_type(b.body, '$.is_template') IS 'true'
    OR (EXISTS (SELECT 1 FROM beads WHERE project = ?1 AND status = 'deferred')
        OR EXISTS (SELECT 1 FROM beads WHERE project = ?1 AND defer_until > ?2))
    AND EXISTS (
        WITH RECURSIVE line (id) AS (
            SELECT b.id
            UNION
            SELECT up.target FROM line CROSS JOIN edges up
            ON up.project = ?1 AND up.bead = line.id AND +up.kind = 'parent-child'
        )
        SELECT 1 FROM line
        CROSS JOIN beads above INDEXED BY beads_by_id ON above.project = ?1 AND above.id = line.id
        WHERE above.status NOT IN ('closed', 'pinned')
            AND coalesce(above.defer_until > ?2, above.status = 'deferred'))";

const CHILDLESS: &str = "
    NOT EXISTS (
        SELECT 1 FROM edges down
        CROSS JOIN beads child ON child.project = ?1 AND child.id = down.bead
        WHERE down.project = ?1 AND down.target = b.id AND down.kind = 'parent-child'
            AND child.status NOT IN ('closed', 'pinned'))";

impl Db<'_> {
    pub fn beads(&self, filter: &Filter) -> Result<Vec<Bead>> {
        self.select("b.body", filter, |row| Ok(row.get::<_, Json<Bead>>(0)?.0))
    }

    pub fn bead_ids(&self, filter: &Filter) -> Result<Vec<BeadId>> {
        self.select("b.id", filter, |row| id(row, 0))
    }

    pub fn is_flyable(&self, id: &BeadId) -> Result<bool> {
        let mut query =
            Query::of(&Filter { readiness: Some(Readiness::Flyable), ..Filter::default() });
        let id = query.bind(id.to_string());
        query.source = "beads b INDEXED BY beads_by_id".to_owned();
        let (from, values) = query.finish();
        Ok(self
            .value::<i64>(&format!("SELECT 1 {from} AND b.id = {id}"), &borrowed(&values))?
            .is_some())
    }

    pub fn has_active_child(&self, id: &BeadId) -> Result<bool> {
        let sql = format!("SELECT NOT {CHILDLESS} FROM (SELECT ?2 AS id) b");
        Ok(self.value(&sql, &[&id.as_str()])?.unwrap_or_default())
    }

    /// How many beads match, on all pages together.
    pub fn count(&self, filter: &Filter) -> Result<usize> {
        let (from, values) = Query::of(filter).finish();
        let count: Option<u32> =
            self.value(&format!("SELECT count(*) {from}"), &borrowed(&values))?;
        Ok(count.unwrap_or(0) as usize)
    }

    /// The active beads that stand in this one's way, directly or through a parent.
    pub fn blockers(&self, id: &BeadId) -> Result<Vec<BeadId>> {
        let sql = format!(
            "SELECT (SELECT json_group_array(DISTINCT target) FROM ({HOLD_UPS}))
             FROM beads b WHERE b.project = ?1 AND b.id = ?2 AND {ACTIVE}"
        );
        Ok(self.body(&sql, &[&id.as_str()])?.unwrap_or_default())
    }

    /// Each open bead under `under`, beside a bead that it must follow.
    pub fn waits(&self, under: Option<&BeadId>) -> Result<Vec<(BeadId, BeadId)>> {
        let (from, values) = Query::of(&Filter::unfinished(under)).finish();
        let sql = format!(
            "SELECT e.bead, e.target FROM (SELECT b.id {from}) open
             CROSS JOIN edges e ON e.project = ?1 AND e.bead = open.id
             WHERE +e.kind IN ('blocks', 'conditional-blocks')"
        );
        self.rows(&sql, &borrowed(&values), |row| Ok((id(row, 0)?, id(row, 1)?)))
    }

    pub(crate) fn select<T>(
        &self,
        column: &str,
        filter: &Filter,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut query = Query::of(filter);
        let limit = query.bind(filter.limit.and_then(|n| i64::try_from(n).ok()).unwrap_or(-1));
        let (from, values) = query.finish();
        let order = "b.priority, b.age, b.id";
        let sql = format!("SELECT {column} {from} ORDER BY {order} LIMIT {limit}");
        self.rows(&sql, &borrowed(&values), read)
    }
}

/// The `FROM` and `WHERE` of a list. Whatever a caller gives is bound, never spliced in.
struct Query {
    source: String,
    conditions: Vec<String>,
    values: Vec<Value>,
}

impl Query {
    fn of(filter: &Filter) -> Self {
        let mut query = Self {
            source: format!("beads b INDEXED BY {}", index_for(filter)),
            conditions: vec!["b.project = ?1".to_owned()],
            values: vec![nanoseconds(Timestamp::now()).into()],
        };
        if let Some(top) = &filter.under {
            let top = query.bind(top.to_string());
            query.source = format!(
                "(WITH RECURSIVE tree (id) AS (
                    SELECT {top} UNION SELECT down.bead FROM tree CROSS JOIN edges down
                    ON down.project = ?1 AND down.target = tree.id AND down.kind = 'parent-child')
                  SELECT id FROM tree) tree
                 CROSS JOIN beads b INDEXED BY beads_by_id ON b.id = tree.id"
            );
        }
        if !filter.statuses.is_empty() {
            let statuses: Vec<_> = filter.statuses.iter().map(|s| query.bind(s.clone())).collect();
            query.conditions.push(format!("b.status IN ({})", statuses.join(", ")));
        }
        match filter.assignee.as_deref() {
            Some("") => query.conditions.push("b.assignee = ''".to_owned()),
            Some(assignee) => {
                let assignee = query.bind(assignee.to_owned());
                query.conditions.push(format!("b.assignee != '' AND b.assignee = {assignee}"));
            }
            None => {}
        }
        query.narrow(filter);
        query.conditions.extend(filter.for_agents.then(|| FOR_AGENTS.to_owned()));
        if let Some(readiness) = filter.readiness {
            query.conditions.push(ACTIVE.to_owned());
            let flyable = format!(
                "{AWAKE} AND {FOR_AGENTS} AND {CHILDLESS} AND NOT EXISTS ({HOLD_UPS}) AND NOT ({HELD})"
            );
            query.conditions.extend(match readiness {
                Readiness::Active => None,
                Readiness::Blocked => Some(format!("EXISTS ({HOLD_UPS})")),
                Readiness::Ready => Some(format!("{AWAKE} AND NOT EXISTS ({HOLD_UPS})")),
                Readiness::Flyable => Some(flyable),
                Readiness::Grounded => Some(format!(
                    "b.issue_type != 'epic' AND b.assignee != 'human' AND NOT ({flyable})
                     AND NOT (b.status = 'in_progress' AND b.assignee = ''
                         AND b.id IN (SELECT bead FROM claims WHERE project = ?1))"
                )),
            });
        }
        query
    }

    /// The conditions that people search by.
    fn narrow(&mut self, filter: &Filter) {
        if let Some(issue_type) = &filter.issue_type {
            self.require("b.issue_type = ?", issue_type.clone());
        }
        if let Some(priority) = filter.priority {
            self.require("b.priority = ?", priority);
        }
        if let Some(id) = &filter.except {
            self.require("b.id != ?", id.to_string());
        }
        let any = Some(&filter.any_label[..]).filter(|labels| !labels.is_empty());
        for labels in filter.labels.chunks(1).chain(any) {
            self.require(
                "EXISTS (SELECT 1 FROM labels WHERE bead = b.number
                         AND label IN (SELECT value FROM json_each(?)))",
                serde_json::Value::from(labels).to_string(),
            );
        }
        if let Some(words) = &filter.words {
            let matches = "b.number IN (SELECT rowid FROM bead_text WHERE bead_text MATCH ?)";
            self.require(matches, phrases(words));
        }
        if let Some(Cursor { priority, age, id }) = &filter.after {
            let place = [self.bind(*priority), self.bind(*age), self.bind(id.to_string())];
            self.conditions.push(format!("(b.priority, b.age, b.id) > ({})", place.join(", ")));
        }
    }

    /// Adds a condition, in which `?` stands for the value.
    fn require(&mut self, condition: &str, value: impl Into<Value>) {
        let placeholder = self.bind(value);
        self.conditions.push(condition.replace('?', &placeholder));
    }

    /// Adds a value, and gives its placeholder.
    fn bind(&mut self, value: impl Into<Value>) -> String {
        self.values.push(value.into());
        format!("?{}", self.values.len() + 1)
    }

    fn finish(self) -> (String, Vec<Value>) {
        (format!("FROM {} WHERE {}", self.source, self.conditions.join(" AND ")), self.values)
    }
}

/// The narrowest index that holds the list in order, so that a page reads little beyond itself.
fn index_for(filter: &Filter) -> &'static str {
    match (filter.readiness, filter.assignee.as_deref()) {
        (Some(_), Some(assignee)) if !assignee.is_empty() => "beads_by_assignee",
        _ if filter.statuses.len() == 1 => "beads_by_status",
        (Some(_), _) => "beads_active",
        (None, _) => "beads_in_order",
    }
}

/// Each word as a quoted prefix, so that none is read as the syntax of a search.
fn phrases(words: &str) -> String {
    let words = words.split(|c: char| c.is_whitespace() || c.is_control());
    let words = words.filter(|word| word.contains(char::is_alphanumeric));
    let phrases: Vec<_> = words.map(|word| format!("\"{}\"*", word.replace('"', " "))).collect();
    if phrases.is_empty() { "\"\"".to_owned() } else { phrases.join(" ") }
}

fn borrowed(values: &[Value]) -> Vec<&dyn ToSql> {
    values.iter().map(|value| value as &dyn ToSql).collect()
}
