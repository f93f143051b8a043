"""The tables of memory.db.

`memories` is the truth. `files` records what was read from disk. The rest is derived,
and any of it may be dropped and made again.
"""

from sqlite_utils import Database as Connection, Migrations

MIGRATIONS = Migrations("memory")

# `text` comes last in its row, so that reading other columns never walks through it.
_SOURCE = (
    """CREATE TABLE memories (
        id INTEGER PRIMARY KEY AUTOINCREMENT, memory_id TEXT NOT NULL UNIQUE,
        kind TEXT NOT NULL, owner TEXT NOT NULL, key TEXT, path TEXT, speaker TEXT,
        thread TEXT, at REAL NOT NULL, stored REAL NOT NULL, expires REAL,
        digest BLOB NOT NULL, text TEXT NOT NULL)""",
    "CREATE UNIQUE INDEX by_key ON memories (owner, key) WHERE key IS NOT NULL",
    "CREATE UNIQUE INDEX by_path ON memories (owner, path) WHERE path IS NOT NULL",
    "CREATE INDEX by_time ON memories (owner, at)",
    "CREATE INDEX by_age ON memories (kind, stored)",
    "CREATE INDEX by_expiry ON memories (expires) WHERE expires IS NOT NULL",
)
_DERIVED = (
    # `forgotten` is the digest of a text that is not to be read in again.
    """CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY, owner TEXT NOT NULL, path TEXT NOT NULL,
        added INTEGER NOT NULL, signature TEXT, problem TEXT,
        forgotten BLOB, UNIQUE (owner, path))""",
    "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value)",
    # Memories whose passages are not all stored yet.
    "CREATE TABLE IF NOT EXISTS pending (memory INTEGER PRIMARY KEY)",
    # An ID is never used again, so a copy in RAM can tell what is new.
    """CREATE TABLE IF NOT EXISTS passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, memory INTEGER NOT NULL,
        digest BLOB NOT NULL, length INTEGER NOT NULL, asks INTEGER NOT NULL,
        tells_when INTEGER NOT NULL, text TEXT NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS by_memory ON passages (memory, digest)",
    # Found by content, so that a vector outlives the rebuilding of its passage.
    """CREATE TABLE IF NOT EXISTS vectors (
        id INTEGER PRIMARY KEY, memory INTEGER NOT NULL, digest BLOB NOT NULL,
        vector BLOB NOT NULL, UNIQUE (memory, digest))""",
)


@MIGRATIONS()
def first_tables(db: Connection) -> None:
    """Create the file."""
    for statement in _SOURCE:
        db.execute(statement)
    create_derived(db)


def create_derived(db: Connection) -> None:
    """Create whichever of the ordinary derived tables are missing."""
    for statement in _DERIVED:
        db.execute(statement)


def reset_terms(db: Connection) -> None:
    """Replace the text index, in whatever state it is, with an empty one."""
    # DROP TABLE would have to open the index first, which a damaged one refuses.
    db.execute("PRAGMA writable_schema=ON")
    db.execute("DELETE FROM sqlite_schema WHERE name IN ('terms', 'occurrences')")
    db.execute("PRAGMA writable_schema=RESET")
    for part in ("data", "idx", "content", "docsize", "config"):
        db.execute(f"DROP TABLE IF EXISTS terms_{part}")
    # Terms arrive analysed, and the `ascii` tokenizer leaves them as they are.
    db.execute("CREATE VIRTUAL TABLE terms USING fts5(t, tokenize=ascii, columnsize=0)")
    db.execute("CREATE VIRTUAL TABLE occurrences USING fts5vocab(terms, instance)")
    erase_in_place(db, True)


def erase_in_place(db: Connection, on: bool) -> None:
    """Choose whether the text index removes deleted entries or only hides them."""
    db.execute("INSERT INTO terms (terms, rank) VALUES ('secure-delete', ?)", [int(on)])


def setting(db: Connection, name: str) -> object:
    """Return how something derived was made, or None."""
    row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def set_setting(db: Connection, name: str, value: object) -> None:
    """Record how something derived was made."""
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, value])
