"""The ledger's tables. A released migration is never edited: add another."""

from sqlite_utils import Database as Connection, Migrations

MIGRATIONS = Migrations("ledger")

_FIRST_FORMAT = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, key TEXT,
    user_id TEXT, status TEXT NOT NULL, created REAL NOT NULL, ended REAL,
    fingerprint TEXT NOT NULL, chosen INTEGER NOT NULL, speaker TEXT, info TEXT NOT NULL
);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_created ON runs (created);
CREATE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;
CREATE INDEX runs_by_user ON runs (user_id) WHERE user_id IS NOT NULL;
CREATE INDEX runs_by_speaker ON runs (speaker) WHERE speaker IS NOT NULL;

CREATE TABLE steps (
    id INTEGER PRIMARY KEY, step_id TEXT NOT NULL, action TEXT NOT NULL,
    status TEXT NOT NULL, reason TEXT, started REAL NOT NULL, ended REAL,
    attempts INTEGER NOT NULL, intent TEXT, facts TEXT
);

CREATE INDEX steps_of_programs ON steps (step_id) WHERE action = 'program';

-- What outside programs have saved. `files` maps each path to its SHA-256.
CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY, run INTEGER NOT NULL, saved REAL NOT NULL,
    files TEXT NOT NULL, state TEXT NOT NULL
);
CREATE INDEX checkpoints_by_run ON checkpoints (run);

-- Which runs commanded an entity.
CREATE TABLE touches (
    entity_id TEXT NOT NULL, run INTEGER NOT NULL, UNIQUE (entity_id, run)
);
CREATE INDEX touches_by_run ON touches (run);

-- Where each open run stands in its plan. Small, because every step rewrites it.
CREATE TABLE cursors (
    run INTEGER PRIMARY KEY, updated REAL NOT NULL, cursor TEXT NOT NULL
);

-- An open run's variables and other state, a row each, rewritten only on change.
CREATE TABLE slots (
    run INTEGER NOT NULL, scope TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    UNIQUE (run, scope, name)
);

-- Snapshots of plans and scripts, shared by the runs that use them.
CREATE TABLE routines (digest TEXT NOT NULL UNIQUE, source TEXT NOT NULL);

-- State that outlives runs: owed commands, helper states, outages.
CREATE TABLE notes (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, UNIQUE (kind, name)
);

-- What remains of a pruned run whose caller chose its ID.
CREATE TABLE taken (
    run_id TEXT NOT NULL UNIQUE, user_id TEXT, status TEXT NOT NULL,
    created REAL NOT NULL, ended REAL, fingerprint TEXT NOT NULL
)
"""


@MIGRATIONS()
def first_format(db: Connection) -> None:
    """Create the tables."""
    for statement in _FIRST_FORMAT.split(";"):
        db.execute(statement)
