"""Modes. Runs and called scripts that share a key stand in one lane, oldest first."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from ..model.commands import Kind
from ..model.status import Mode, Reason, RunStatus
from . import ending
from .run import Run
from .strand import Strand


@dataclass(slots=True, eq=False)
class Ticket:
    """A place in a lane.

    `turn` is stored, and has these keys:

    - `since`: when it joined. `later`: it joins in earnest at the run's `start_at`.
    - `admitted`: it may begin, and `should_have`: when, had nothing been late.
    - `passed`: when its turn came while its run was parked. `lost`: the time so lost;
      with this key, a later ticket may have been admitted first.
    - `after`: the runs that it replaced. `follows`: the run before it in the queue.
    """

    key: str
    mode: Mode
    run: Run
    turn: dict[str, Any]
    # The firing of an automation or script that it belongs to.
    invocation: str | None
    # Stops a called script. None for a run, which is ended instead.
    cut_short: Callable[[Reason, Run | None], None] | None = None

    @property
    def holds(self) -> bool:
        """Whether it keeps others out. A run that waits for a person does not."""
        run = self.run
        if "later" in self.turn:
            return False
        return not run.finished and all(s.reason is Reason.STORAGE for s in run.parked)

    @property
    def is_under_way(self) -> bool:
        """Whether it holds the key, and is not merely tidying up after a bad end."""
        return self.holds and self.run.record.outcome in (None, RunStatus.COMPLETED)

    @property
    def is_block(self) -> bool:
        """Whether it stands for steps of its own, not for a script."""
        return self.cut_short is None and self.run.record.script is None

    def is_part_of(self, invocation: str | None) -> bool:
        """Tell whether the same firing of an automation or script started it."""
        return invocation is not None and invocation == self.invocation

    def stop(self, reason: Reason, heir: Run | None = None) -> None:
        """Make it give up its place."""
        if self.cut_short:
            self.cut_short(reason, heir)
        elif self.run is not heir:
            ending.end(self.run, RunStatus.CANCELLED, reason, heir=heir)


class Lanes:
    """Admits, queues and replaces."""

    def __init__(self) -> None:
        self._lanes: dict[str, dict[Ticket, None]] = {}
        self._watchers: dict[Strand, list[str]] = {}

    def tickets(self, key: str) -> list[Ticket]:
        """Return a lane."""
        return [*self._lanes.get(key, ())]

    def is_busy(self, script: str, but: Run | None = None) -> bool:
        """Tell whether a script is running durably."""
        return script.startswith("script.") and any(
            t.is_under_way and t.run is not but for t in self._lanes.get(script, ())
        )

    @contextmanager
    def watching(self, keys: list[str], strand: Strand) -> Iterator[None]:
        """Wake a strand whenever one of the lanes moves."""
        if keys:
            self._watchers[strand] = keys
        try:
            yield
        finally:
            self._watchers.pop(strand, None)

    def blocker(
        self, key: str, mode: Mode, limit: int | None, invocation: str | None = None
    ) -> Run | None:
        """Return a run that keeps a new one out, if there is one."""
        limit = 1 if mode is Mode.SINGLE else limit
        if mode is Mode.RESTART or limit is None:
            return None
        if len(lane := self._lanes.get(key, ())) < limit:
            return None
        others = (t for t in lane if t.is_under_way and not t.is_part_of(invocation))
        holders = [*islice(others, limit)]
        return holders[0].run if len(holders) == limit else None

    def join(self, ticket: Ticket) -> None:
        """Stand in a lane. A new ticket replaces those that its mode says."""
        lane = self._lanes.setdefault(ticket.key, {})
        if ticket in lane:
            return
        lane[ticket] = None
        if not ticket.turn:
            ticket.turn["since"] = ticket.run.engine.clock.now()
            if ticket.mode is Mode.QUEUED:
                self._advance(ticket.key, 0)
            else:
                self._admit(ticket)

    async def take_turn(self, ticket: Ticket, strand: Strand) -> None:
        """Wait to be admitted, and for the last word of whoever was replaced."""
        self.join(ticket)
        run, turn = ticket.run, ticket.turn
        if "admitted" not in turn:
            run.changed()
            await strand.wait(lambda: "admitted" in turn)
        if (should_have := turn.pop("should_have", None)) is not None:
            strand.reached(max(should_have, strand.pace["at"]))
        if "after" in turn or "follows" in turn:
            # Until then, the runs before it may not be back.
            await strand.until_started()
        for run_id in turn.get("after", ()):
            if (earlier := run.engine.runs.get(run_id)) and earlier is not run:
                await earlier.until(lambda: not _has_more_to_say(earlier))
                if earlier.ended_unread:
                    # The engine is stopping, and may not get to it in time.
                    await ending.read_on(earlier)
        # What an earlier call left on, and is due to switch off, goes first.
        before = run.engine.runs.get(turn.get("follows", ""))
        if before and before is not run:
            # Just after a start, its winder may not have looked yet.
            before.engine.wind_down(before)
            await before.until(before.has_no_cleanup_due)
        if ticket.cut_short:
            await run.until(run.has_no_cleanup_due)
        strand.check()
        turn.pop("after", None)
        turn.pop("follows", None)

    def arrive(self, ticket: Ticket) -> bool:
        """Join in earnest at `start_at`. Return False if the mode keeps it out."""
        if "later" not in ticket.turn:
            return True
        if self.blocker(ticket.key, ticket.mode, ticket.turn["limit"]):
            return False
        del self._lanes[ticket.key][ticket]
        ticket.turn.clear()
        self.join(ticket)
        return True

    def leave(self, ticket: Ticket, late: float) -> None:
        """Give a place up, so `late`."""
        lane = self._lanes.get(ticket.key, {})
        if ticket in lane:
            del lane[ticket]
            if not lane:
                del self._lanes[ticket.key]
            self._moved(ticket, late)

    def advance_all(self, run: Run) -> None:
        """Let the next ones in, behind a run that has parked or finished."""
        for key in _keys_of(run):
            lane = self._lanes.get(key, ())
            if run.ticket and run.ticket in lane:
                self._moved(run.ticket, run.late)
            elif ticket := next((t for t in lane if t.run is run), None):
                self._moved(ticket, run.late)

    def rejoin(self, run: Run) -> None:
        """Give a run the turns that passed it by while it was parked."""
        now, answered = run.engine.clock.now(), run.cursor.get("answered", 0)
        for key in _keys_of(run):
            lane = self._lanes.get(key, ())
            for turn in (t.turn for t in lane if t.run is run and "passed" in t.turn):
                lost = turn.pop("lost", 0) if answered < turn["passed"] else 0
                turn["lost"] = lost + now - max(turn.pop("passed"), answered)
            self._advance(key, 0)

    def resume(self) -> None:
        """Put the lanes back in order, once every stored run has joined them."""
        for key, lane in [*self._lanes.items()]:
            ordered = sorted(lane, key=lambda t: (t.turn["since"], t.run.record.id))
            self._lanes[key] = dict.fromkeys(ordered)
            self._advance(key, 0)

    def _moved(self, ticket: Ticket, late: float) -> None:
        engine = ticket.run.engine
        if engine.stopping:
            return
        self._advance(ticket.key, late, ticket.run)
        for strand, keys in self._watchers.items():
            if ticket.key in keys:
                strand.script_ended = engine.clock.now() - late
                strand.wake()

    def _advance(self, key: str, late: float, before: Run | None = None) -> None:
        """Admit the first in the queue. It is as late as the one `before` it was."""
        lane, parked = self._lanes.get(key, ()), set[Run]()
        for ticket in lane:
            run, turn = ticket.run, ticket.turn
            if ticket.holds:
                break
            if run.parked and turn.keys().isdisjoint(("admitted", "later", "passed")):
                # A second call of the same run takes its lateness from the first.
                if run not in parked:
                    turn["passed"] = _came(ticket, late, before)
                turn.setdefault("lost", 0)
                run.changed()
            parked.add(run)
        else:
            return
        if "admitted" in turn or (
            "lost" in turn and any("admitted" in t.turn and t.holds for t in lane)
        ):
            return
        can_begin = run.record.outcome is None and (run.engine.ready or not run.resumed)
        if can_begin or ticket.cut_short:
            turn["should_have"] = _came(ticket, late, before) - turn.pop("lost", 0)
            if before:
                turn["follows"] = before.record.run_id
            self._admit(ticket)
            run.changed()
            run.nudge()

    def _admit(self, ticket: Ticket) -> None:
        ticket.turn["admitted"] = True
        if ticket.mode is Mode.PARALLEL:
            return
        run = ticket.run
        # A run that begins later would leave things on until then.
        begins = run.record.start_at or 0
        heir = run if begins <= run.engine.clock.now() else None
        for other in [*takewhile(lambda t: t is not ticket, self._lanes[ticket.key])]:
            if "later" in other.turn or (
                ticket.is_block and other.is_part_of(ticket.invocation)
            ):
                continue
            # A run that was queued all along is no answer to a parked one's question.
            if any(s.facts["asked"] > ticket.turn["since"] for s in other.run.parked):
                continue
            if other.is_under_way and ticket.mode is Mode.RESTART:
                other.stop(Reason.REPLACED, heir)
            elif not other.is_under_way and not other.cut_short:
                other.stop(Reason.SUPERSEDED, heir)
            else:
                continue
            if _has_more_to_say(other.run):
                ticket.turn.setdefault("after", []).append(other.run.record.run_id)


def _came(ticket: Ticket, late: float, before: Run | None) -> float:
    """Return when a ticket's turn would have come, had nothing been late."""
    run, turn = ticket.run, ticket.turn
    report, came = run.engine.recovery.report, run.engine.clock.now() - late
    if run.resumed and not (before or report.complete or "lost" in turn):
        # The one before it left while the engine stopped.
        came = report.down_since
    return max(came, float(turn["since"]))


def _keys_of(run: Run) -> set[str]:
    """Return the lanes that a run, or a script that it calls, may stand in."""
    return {*run.plan.scripts, run.record.key or ""}


def _has_more_to_say(run: Run) -> bool:
    """Tell whether a setting is in flight, or clean-ups are yet to be handed over."""
    return run.ended_unread or any(
        step.command and step.command.kind is Kind.SETTING for step in run.in_flight
    )
