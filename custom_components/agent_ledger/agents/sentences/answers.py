"""Doing what a sentence asks. An answer tells only what the ledger holds."""

from itertools import groupby

from ...engine.engine import Engine
from ...home.targets import name_of
from ...model.status import CALLED_OFF, RunStatus
from .. import history, planning
from ..speakers import Speaker
from .grammar import Language, Reading

_MOST_NAMES = 3
_MOST_PLANS = 3
_ON = ("state", "activate", "open", "lock")


class Answers:
    """Serves one speaker, in one language."""

    def __init__(self, engine: Engine, speaker: Speaker, language: Language) -> None:
        self._engine, self._speaker, self._language = engine, speaker, language

    def say(self, key: str, **values: object) -> str:
        """Return one of the language's answers."""
        return str(self._language["answers"][key].format(**values))

    async def switch(self, reading: Reading, entity_ids: list[str]) -> str:
        """Turn entities on or off, later or for a while."""
        if 0 in (reading.after, reading.duration):
            return self.say("no_time")
        record = await planning.switch(
            self._engine,
            self._speaker,
            entity_ids,
            on=next(reading.slots[name] for name in _ON if name in reading.slots),
            after=reading.after or 0,
            duration=reading.duration or 0,
        )
        if record.status in CALLED_OFF:
            return self.say("failed", reason=record.detail or "").strip()
        deeds = await history.deeds_of(self._engine, self._speaker, record)
        lost: dict[str, list[str]] = {}
        for deed in deeds:
            if deed.entity_id and deed.outcome in ("failed", "skipped", "owed"):
                key = "unreachable_in_part" if deed.in_part else "unreachable"
                lost.setdefault(key, []).append(deed.entity_id)
        said = [self.say(key, names=self._names(ids)) for key, ids in lost.items()]
        confirmed = deeds and all(deed.outcome == "confirmed" for deed in deeds)
        said += [
            self._plan(plan, "started_now" if confirmed else "started")
            for plan in await history.pending(self._engine, self._speaker)
            if plan.record.run_id == record.run_id
        ]
        return " ".join(said) or self.say("done")

    async def pending(self) -> str:
        """Tell the speaker's newest plans."""
        plans = await history.pending(self._engine, self._speaker)
        said = [self._plan(plan, "plan") for plan in plans[:_MOST_PLANS]]
        if rest := plans[_MOST_PLANS:]:
            said.append(self.say("more_plans", count=len(rest)))
        return " ".join(said) or self.say("nothing_pending")

    async def cancel(self, *, sure: bool) -> str:
        """Cancel the speaker's newest plan, or say how to."""
        if not (runs := planning.open_runs(self._engine, self._speaker)):
            return self.say("nothing_pending")
        if not sure:
            return self.say("cancel_unsure", names=runs[0].record.name)
        record = await planning.cancel(self._engine, self._speaker)
        return self.say("cancelled", names=record.name)

    def restart(self) -> str:
        """Sum up the last recovery. The runs are everyone's, so only in numbers."""
        if (report := history.last_restart(self._engine)) is None:
            return self.say("no_restart")
        counts = report.counts()
        ago = self._time(self._engine.clock.now() - report.at)
        said = [self.say("restart_clean" if report.clean else "restart_crash", ago=ago)]
        said += [self.say(f"restart_{key}", count=n) for key, n in counts.items() if n]
        if not report.complete:
            said.append(self.say("restart_unfinished"))
        elif not any(counts.values()):
            said.append(self.say("restart_quiet"))
        return " ".join(said)

    def _plan(self, plan: history.Pending, key: str) -> str:
        record, verbs = plan.record, self._language["verbs"]
        if record.status in (RunStatus.AWAITING_APPROVAL, RunStatus.NEEDS_REVIEW):
            return self.say(record.status, names=record.name)
        now, said = self._engine.clock.now(), ""
        for (verb, due), group in groupby(
            plan.upcoming, lambda one: (one.action.partition(".")[2], round(one.due))
        ):
            names = self._names([one.entity_id for one in group])
            command = verbs.get(verb, verbs["other"]).format(names=names)
            if due - now >= 0.5:
                time = self._time(due - now)
                command = self.say("command_in", command=command, time=time)
            said = self.say("then", first=said, last=command) if said else command
        if not said:
            return self.say("plan_open", names=record.name)
        return self.say(key, commands=said)

    def _names(self, entity_ids: list[str]) -> str:
        names = [name_of(self._engine.hass, one) for one in entity_ids]
        if len(names) > _MOST_NAMES:
            rest = self.say("more", count=len(names) - _MOST_NAMES + 1)
            names[_MOST_NAMES - 1 :] = [rest]
        return self._list(names)

    def _time(self, seconds: float) -> str:
        # Nobody wants to hear of the second that went by while the plan was stored.
        step = 60 if seconds > 300 else 5 if seconds > 30 else 1
        left, parts = max(1, round(seconds / step) * step), []
        for size, (one, several) in self._language["units"].items():
            count, left = divmod(left, size)
            if count:
                parts.append((one if count == 1 else several).format(count=count))
        return self._list(parts)

    def _list(self, items: list[str]) -> str:
        *first, last = items
        return self.say("list", first=", ".join(first), last=last) if first else last
