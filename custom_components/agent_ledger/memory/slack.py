"""Overwriting the unused middle of each page of a database. No used byte is changed.

`secure_delete` overwrites a row where it lies now. But when SQLite rearranges a page it
leaves old copies of rows between the page's list of cells and the cells themselves, and
only VACUUM, which writes the whole file twice, would remove those.
See https://www.sqlite.org/fileformat.html#b_tree_pages.
"""

from io import FileIO
import os
from pathlib import Path
import struct

from sqlite_utils import Database as Connection

# By a page's first byte. Pages outside a tree begin with 0 in a file under 64 GiB.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
_PAGES_PER_READ = 256


def wipe(db: Connection, file: FileIO) -> bool:
    """Empty the log, then the slack. Return False if another program is in the way."""
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        return False
    fd = file.fileno()
    (size,) = db.execute("PRAGMA page_size").fetchone()
    with db.conn:
        # With the log empty and this lock held, nothing else writes to the file.
        db.conn.execute("BEGIN IMMEDIATE")
        if Path(f"{file.name}-wal").stat().st_size:
            return False
        # The first page holds only the schema.
        for start in range(size, os.fstat(fd).st_size, size * _PAGES_PER_READ):
            pages = os.pread(fd, size * _PAGES_PER_READ, start)
            for at in range(0, len(pages) - size + 1, size):
                if slack := _dirty(pages[at : at + size]):
                    os.pwrite(fd, bytes(len(slack)), start + at + slack.start)
        os.fsync(fd)
    # Or the next write would bring a cached page's slack back.
    db.execute("PRAGMA shrink_memory")
    return True


def _dirty(page: bytes) -> range | None:
    """Return a page's slack, if it holds anything and the page is in good order."""
    if (header := _HEADER_BYTES.get(page[0])) is None:
        return None
    count, end = struct.unpack_from(">HH", page, 3)
    start = header + 2 * count
    if not start < end <= len(page) or page[start:end] == bytes(end - start):
        return None
    cells = struct.unpack_from(f">{count}H", page, header)
    return range(start, end) if cells and min(cells) >= end else None
