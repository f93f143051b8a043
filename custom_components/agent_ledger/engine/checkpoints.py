"""A program's saved states. One is given back only while its files are as saved."""

from functools import partial
from hashlib import file_digest
from pathlib import Path
from typing import Any

from homeassistant.core import HomeAssistant

from ..model import codec
from ..model.errors import Refused
from ..model.records import RunRecord
from ..store import programs as stored
from . import outside, programs, views
from .engine import Engine


def _sha256(hass: HomeAssistant, name: str) -> str:
    path = Path(hass.config.path(name))
    try:
        if not hass.config.is_allowed_path(str(path)):
            raise Refused("file_not_allowed", path=name)
        # Reading a pipe or a device might never end.
        if path.is_file():
            with path.open("rb") as file:
                return file_digest(file, "sha256").hexdigest()
    except OSError, ValueError:
        pass
    raise Refused("file_unreadable", path=name)


async def save(
    engine: Engine, record: RunRecord, state: Any, files: list[str]
) -> dict[str, Any]:
    """Store a checkpoint."""
    hass, text = engine.hass, programs.encoded("state", state)
    outside.open_run(engine, record)
    hashes = {f: await hass.async_add_executor_job(_sha256, hass, f) for f in files}
    saved = engine.clock.now()
    added = await engine.db.write(
        lambda db: stored.add_checkpoint(db, record.id, saved, hashes, text)
    )
    return {"checkpoint_id": added, "saved_at": views.timestamp(saved)}


async def load(engine: Engine, record: RunRecord) -> dict[str, Any]:
    """Return the newest sound checkpoint, and say which newer ones were not."""
    hass, skipped = engine.hass, []
    hashes: dict[str, str | None] = {}

    async def differs(path: str, saved: str) -> bool:
        if path not in hashes:
            try:
                hashes[path] = await hass.async_add_executor_job(_sha256, hass, path)
            except Refused:
                hashes[path] = None
        return hashes[path] != saved

    for one in await engine.db.read(partial(stored.checkpoints, run=record.id)):
        if bad := [f for f, saved in one.files.items() if await differs(f, saved)]:
            skipped.append({"checkpoint_id": one.id, "files": bad})
        elif found := await engine.db.read(partial(stored.states, checkpoint=one.id)):
            return {
                "checkpoint_id": one.id,
                "saved_at": views.timestamp(one.saved),
                "state": codec.plain(found[0]),
                "files": [*one.files],
                "skipped": skipped,
            }
    nothing = dict.fromkeys(("checkpoint_id", "saved_at", "state"))
    return {**nothing, "files": [], "skipped": skipped}
