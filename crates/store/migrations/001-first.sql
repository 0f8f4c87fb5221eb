-- Columns named `body` hold a type of `maverick-core` as JSON.

CREATE TABLE projects (
    id      INTEGER PRIMARY KEY,
    key     TEXT NOT NULL UNIQUE, -- also kept in the git folder, so that it survives a move
    root    TEXT NOT NULL,
    prefix  TEXT NOT NULL,        -- starts each new bead's id
    allowed TEXT NOT NULL DEFAULT '{}'
) STRICT;

-- `body` is the bead. The other columns, and the next three tables, only index it.
CREATE TABLE beads (
    number      INTEGER PRIMARY KEY,
    project     INTEGER NOT NULL REFERENCES projects,
    id          TEXT NOT NULL,
    status      TEXT NOT NULL,
    priority    INTEGER NOT NULL,
    issue_type  TEXT NOT NULL,
    assignee    TEXT NOT NULL,
    age         INTEGER NOT NULL, -- grows with age, so that the order of lists is one row value
    defer_until INTEGER,          -- nanoseconds
    set_apart   INTEGER NOT NULL, -- pinned or ephemeral
    body        TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX beads_by_id ON beads (project, id);
CREATE INDEX beads_in_order ON beads (project, priority, age, id);
CREATE INDEX beads_active ON beads (project, priority, age, id)
    WHERE status NOT IN ('closed', 'pinned');
CREATE INDEX beads_by_status ON beads (project, status, priority, age, id);
CREATE INDEX beads_by_assignee ON beads (project, assignee, priority, age, id)
    WHERE assignee != '' AND status NOT IN ('closed', 'pinned');
CREATE INDEX beads_deferred ON beads (project, defer_until) WHERE defer_until IS NOT NULL;

CREATE TABLE edges (
    project INTEGER NOT NULL,
    bead    TEXT NOT NULL,
    target  TEXT NOT NULL, -- may name no bead
    kind    TEXT NOT NULL,
    PRIMARY KEY (project, bead, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX edges_by_target ON edges (project, target, kind);

CREATE TABLE labels (
    bead  INTEGER NOT NULL REFERENCES beads,
    label TEXT NOT NULL,
    PRIMARY KEY (bead, label)
) STRICT, WITHOUT ROWID;

CREATE VIRTUAL TABLE bead_text USING fts5 (
    text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2'
);

CREATE TABLE tasks (
    number  INTEGER PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects,
    name    TEXT NOT NULL,
    epic    TEXT NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (project, name),
    UNIQUE (project, epic)
) STRICT;

CREATE TABLE progress (
    project INTEGER NOT NULL REFERENCES projects,
    bead    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (project, bead)
) STRICT;

-- Beads that a flight has claimed, as against those that a person has.
CREATE TABLE claims (
    project INTEGER NOT NULL REFERENCES projects,
    bead    TEXT NOT NULL,
    PRIMARY KEY (project, bead)
) STRICT, WITHOUT ROWID;

CREATE TABLE jobs (
    id      INTEGER PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects,
    running INTEGER NOT NULL,
    gates   TEXT, -- the names of those that a flight set out with
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX jobs_running ON jobs (project) WHERE running;

-- Results of runs, kept so that a retry does not pay for them again.
CREATE TABLE drafts (
    project INTEGER NOT NULL REFERENCES projects,
    task    TEXT NOT NULL,
    key     TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (project, task, key)
) STRICT;

CREATE TABLE verdicts (
    project INTEGER NOT NULL REFERENCES projects,
    tree    TEXT NOT NULL,
    gate    TEXT NOT NULL, -- a digest of the gate and its configuration
    body    TEXT NOT NULL,
    PRIMARY KEY (project, tree, gate)
) STRICT;

CREATE TABLE ledger (
    seq     INTEGER PRIMARY KEY,
    project INTEGER NOT NULL REFERENCES projects,
    at      INTEGER NOT NULL, -- nanoseconds
    job     INTEGER,
    task    TEXT,
    bead    TEXT,
    kind    TEXT NOT NULL,
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX ledger_by_job ON ledger (job) WHERE job IS NOT NULL;
CREATE INDEX ledger_by_job_and_kind ON ledger (job, kind) WHERE job IS NOT NULL;
CREATE INDEX ledger_by_bead ON ledger (project, bead) WHERE bead IS NOT NULL;
CREATE INDEX ledger_by_task ON ledger (project, task, kind) WHERE task IS NOT NULL;
CREATE INDEX ledger_by_time ON ledger (project, kind, at);

CREATE TRIGGER ledger_keeps_its_rows BEFORE DELETE ON ledger
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_keeps_its_words BEFORE UPDATE ON ledger
BEGIN SELECT raise(ABORT, 'the ledger is append-only'); END;
