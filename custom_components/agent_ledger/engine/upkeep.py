"""Looking after the ledger's file: pruning, backups and its seal."""

from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from ..model.errors import StorageError
from ..store import pruning, seal

if TYPE_CHECKING:
    from .engine import Engine

OUTAGE = "outage"
PRUNE_EVERY = timedelta(hours=24)
STAMP_NOTE = ("meta", "stamp")


async def prune(engine: Engine) -> None:
    """Delete what has outlived its time. With nothing to delete, nothing is written."""
    before = engine.clock.now() - engine.settings.keep
    for report in [report for report in engine.outages if report.at < before]:
        engine.outages.remove(report)
        engine.journal.put_note(OUTAGE, repr(report.at), None)
    unused = engine.kept_routines - engine.routines.in_use()
    engine.kept_routines -= unused
    try:
        if unused:
            await engine.db.write(partial(pruning.drop_routines, digests=unused))
        while not engine.stopping:
            owing = {debt.step.run for debt in engine.delivery.debts}
            if not await engine.db.write(
                partial(pruning.prune_some, before=before, keep=owing)
            ):
                break
    except StorageError:
        # The next round tries again, and a disk that matters to runs shows there.
        engine.kept_routines |= unused


async def set_seal(engine: Engine, *, intact: bool) -> None:
    """Record whether the ledger holds all that was sent, in turn with its commits."""
    await engine.db.beside(partial(seal.put, intact=intact))


async def before_backup(engine: Engine, stamp: list[int] | None) -> None:
    """Record the backup's stamp, and make the files safe to copy."""
    engine.journal.put_note(*STAMP_NOTE, stamp)
    # A backup is wanted most when the disk fails. A stamp that is not on record makes
    # a crash during the backup look like a restore, which is the safe mistake.
    await engine.journal.flush()
    await engine.db.freeze()
