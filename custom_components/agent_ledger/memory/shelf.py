"""Keeping documents in step with their files. An unchanged file causes no write."""

import asyncio
from collections.abc import Callable, Sequence
import json
from typing import NamedTuple

from homeassistant.core import HomeAssistant
from sqlite_utils import Database as Connection

from ..model.errors import Refused
from ..store.queries import AMONG
from . import documents, tables
from .records import HOUSEHOLD, Draft, Kind, Skipped
from .text import digest
from .vault import Vault

_IT = "owner = ? AND path = ?"
# The file was read, and no longer holds the stored text. Other trouble may pass.
_OUTDATES = (
    "document_empty",
    "document_encrypted",
    "document_too_large",
    "document_undecodable",
)


class _File(NamedTuple):
    owner: str
    path: str
    # By name, not found in a folder. Its text is kept when the file goes away.
    added: bool
    signature: str | None = None


class Shelf:
    """The documents."""

    def __init__(self, hass: HomeAssistant, vault: Vault, folders: list[str]) -> None:
        self.pending = 0
        self.failed: dict[str, str] = {}
        self._hass, self._vault = hass, vault
        self._folders = [documents.absolute(hass, folder) for folder in folders]
        self._syncing = asyncio.Lock()

    async def add(self, owner: str, path: str) -> str:
        """Read one file, and follow it from now on."""
        path = documents.absolute(self._hass, path)
        now = await self._hass.async_add_executor_job(documents.signature, path)
        text, at = await documents.read(self._hass, path)
        file = _File(owner, path, True, now)
        return await self._vault.write(lambda db: self._store(db, file, text, at))

    async def sync(self, progress: Callable[[], None]) -> None:
        """Read what is new or changed, and forget what has left its folder."""
        async with self._syncing:
            known = await self._vault.read(_files)
            changed, gone = await self._hass.async_add_executor_job(self._diff, known)
            if gone:
                await self._vault.write(lambda db: _drop(db, gone))
                await self._vault.scrub()
            try:
                for done, file in enumerate(changed):
                    self.pending = len(changed) - done
                    progress()
                    await self._reread(file)
            finally:
                self.pending = 0

    async def skipped(self, owners: Sequence[str]) -> list[Skipped]:
        """Return the files and folders that could not be read."""
        query = f"SELECT path, problem FROM files WHERE problem != '' AND owner {AMONG}"
        rows = await self._vault.read(
            lambda db: db.execute(query, [json.dumps(owners)]).fetchall()
        )
        return [Skipped(*row) for row in sorted([*rows, *self.failed.items()])]

    def _diff(self, known: list[_File]) -> tuple[list[_File], list[_File]]:
        found, self.failed = documents.scan(self._hass, self._folders)
        # A share that is down has not had its files deleted.
        unseen = tuple(f"{folder}/" for folder in self.failed)
        followed = [
            f for f in known if f.added or (f.owner == HOUSEHOLD and f.path in found)
        ]
        gone = [f for f in set(known) - set(followed) if not f.path.startswith(unseen)]
        new = found - {f.path for f in known if f.owner == HOUSEHOLD}
        followed += [_File(HOUSEHOLD, path, False, "") for path in sorted(new)]
        return [
            file._replace(signature=now)
            for file in followed
            if (now := documents.signature(file.path)) != file.signature
        ], gone

    async def _reread(self, file: _File) -> None:
        text, at, problem = "", 0.0, None
        try:
            text, at = await documents.read(self._hass, file.path)
        except Refused as err:
            problem = err.translation_key

        def record(db: Connection) -> None:
            if file.added != _is_added(db, file):
                # It was forgotten, or added by name, while it was being read.
                return
            if problem is None and not _was_forgotten(db, file, text):
                self._store(db, file, text, at)
                return
            if problem in _OUTDATES and not file.added:
                tables.erase(db, tables.find(db, [file.owner], path=file.path))
            _note(db, file, problem)

        await self._vault.write(record)

    def _store(self, db: Connection, file: _File, text: str, at: float) -> str:
        _note(db, file, None)
        db.execute(f"UPDATE files SET forgotten = NULL WHERE {_IT}", file[:2])
        same = db.execute(
            f"SELECT memory_id FROM memories WHERE {_IT} AND digest = ?",
            [file.owner, file.path, digest(text)],
        ).fetchone()
        if same:
            return str(same[0])
        draft = Draft(Kind.DOCUMENT, file.owner, text, at, path=file.path)
        return tables.put(db, self._vault.analyser, draft)


def _files(db: Connection) -> list[_File]:
    rows = db.execute("SELECT owner, path, added, signature FROM files")
    return [_File(*row) for row in rows]


def _note(db: Connection, file: _File, problem: str | None) -> None:
    db.execute(
        "INSERT INTO files VALUES (NULL, ?1, ?2, ?3, ?4, ?5, NULL)"
        " ON CONFLICT DO UPDATE SET added = ?3, signature = ?4, problem = ?5",
        [*file, problem],
    )


def _was_forgotten(db: Connection, file: _File, text: str) -> bool:
    query = f"SELECT 1 FROM files WHERE {_IT} AND forgotten = ?"
    return bool(db.execute(query, [*file[:2], digest(text)]).fetchall())


def _is_added(db: Connection, file: _File) -> bool:
    query = f"SELECT 1 FROM files WHERE {_IT} AND added"
    return bool(db.execute(query, file[:2]).fetchall())


def _drop(db: Connection, files: list[_File]) -> None:
    files = [file for file in files if not _is_added(db, file)]
    tables.erase(
        db, [m for f in files for m in tables.find(db, [f.owner], path=f.path)]
    )
    db.conn.executemany(f"DELETE FROM files WHERE {_IT}", [f[:2] for f in files])


def disown(db: Connection, memories: list[int]) -> None:
    """Keep documents that are being forgotten from coming back while unchanged."""
    theirs = f"(owner, path) IN (SELECT owner, path FROM memories WHERE id {AMONG})"
    ids = [json.dumps(memories)]
    # Folders are read for the household only, so anyone else's path can go too.
    db.execute(f"DELETE FROM files WHERE {theirs} AND owner != ?", [*ids, HOUSEHOLD])
    db.execute(
        "UPDATE files SET added = 0, forgotten ="
        " (SELECT digest FROM memories WHERE owner = files.owner AND path = files.path)"
        f" WHERE {theirs}",
        ids,
    )
