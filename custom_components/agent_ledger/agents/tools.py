"""The tools for plans. Every word of their schemas is read by a small model."""

from contextlib import suppress
import math
from typing import Any

from homeassistant.helpers import config_validation as cv, intent
import probatio

from ..const import DOMAIN
from ..engine import schemas
from ..engine.views import View
from ..model.commands import Call
from ..model.errors import Refused
from . import history, intents, planning, reports
from .tool import READS, Job, LedgerTool, without_blanks

_YEAR_MINUTES = 366 * 24 * 60
_WAIT_MINUTES = 60
_MOST_STEPS = 100
_MOST_PLANS = 10


def _minutes(value: Any) -> float:
    """Turn minutes into seconds. The schema says only that they are a number."""
    if not 0 <= value <= _YEAR_MINUTES:
        raise probatio.Invalid("expected minutes, from 0 to a year")
    return float(value * 60)


def _optional(name: str, description: str | None = None) -> probatio.Optional:
    return probatio.Optional(name, description=description)


_NUMBER = probatio.Coerce(float)
_AT = _optional("at", "Start time, HH:MM")
_WHICH = probatio.Schema(
    {
        _optional("name", "Device name. Default: the newest plan"): cv.string,
        _optional("run_id"): cv.string,
    }
)


async def _start_time(job: Job) -> float | None:
    if job.args.get("at", "now").lower() == "now":
        return None
    at, run_id = schemas.moment(job.args["at"]), job.turn.run_id
    if at < job.engine.clock.now() and not (run_id and await job.engine.find(run_id)):
        raise probatio.Invalid("at: that time has passed")
    return at


def _entities(job: Job, slots: dict[str, Any]) -> list[str]:
    if "domain" in slots:
        slots = slots | {"domain": [slots["domain"]]}
    states = intents.match(job.engine.hass, job.llm_context, slots)
    return [state.entity_id for state in states]


_SWITCH = probatio.Schema(
    {
        probatio.Required("name", description="Device name, or all"): cv.string,
        probatio.Required("turn"): probatio.In(["on", "off"]),
    }
)
_AMONG = {_optional("area"): cv.string, _optional("domain"): cv.string}


async def _switch(job: Job, **times: Any) -> View:
    args = job.args
    if args["name"] == "all" and "domain" not in args:
        raise probatio.Invalid("all needs a domain, such as light")
    entity_ids, on = _entities(job, args), args["turn"] == "on"
    return await job.start(
        lambda run_id: planning.switch(
            job.engine, job.speaker, entity_ids, on=on, run_id=run_id, **times
        )
    )


class ForAWhile(LedgerTool):
    """For a while. As one tool with `Later`, a small model took "in" for "for"."""

    name = f"{DOMAIN}__turn_for_a_while"
    title = "Turn on or off for a while"
    description = "Turn a device on or off now, and back after some minutes."
    starts_plan = True
    parameters = _SWITCH.extend({probatio.Required("minutes"): _NUMBER, **_AMONG})

    async def perform(self, job: Job) -> View:
        """Start the plan."""
        if not (duration := _minutes(job.args["minutes"])):
            raise probatio.Invalid("minutes: expected more than 0")
        return await _switch(job, duration=duration)


class Later(LedgerTool):
    """Later."""

    name = f"{DOMAIN}__turn_later"
    title = "Turn on or off later"
    description = "Turn a device on or off in some minutes, or at a time."
    starts_plan = True
    parameters = _SWITCH.extend(
        {_optional("minutes"): _NUMBER, _AT: cv.string, **_AMONG}
    )

    async def perform(self, job: Job) -> View:
        """Start the plan."""
        after, at = _minutes(job.args.get("minutes", 0)), await _start_time(job)
        if bool(after) == bool(at):
            raise probatio.Invalid("give either minutes or at")
        return await _switch(job, after=after, at=at)


class Plan(LedgerTool):
    """Several steps."""

    name = f"{DOMAIN}__plan"
    title = "Run a plan"
    description = (
        "Run steps in order. A step is name and action, or wait_minutes, "
        "or name and until_state."
    )
    starts_plan = True
    parameters = probatio.Schema(
        {
            probatio.Required("steps"): [
                {
                    _optional("name", "Device name"): cv.string,
                    _optional("action", "on, off, or such as fan.set_percentage"): str,
                    _optional("data"): dict,
                    _optional("wait_minutes"): _NUMBER,
                    _optional("until_state"): cv.string,
                }
            ],
            _AT: cv.string,
        }
    )

    def checked(self, args: dict[str, Any]) -> dict[str, Any]:
        """Drop the blanks inside steps too."""
        steps = args.get("steps")
        if not isinstance(steps, list) or not 0 < len(steps) <= _MOST_STEPS:
            raise probatio.Invalid(f"steps: expected a list of 1 to {_MOST_STEPS}")
        steps = [without_blanks(s) if isinstance(s, dict) else s for s in steps]
        return super().checked(args | {"steps": steps})

    async def perform(self, job: Job) -> View:
        """Start the plan."""
        items = [item for step in job.args["steps"] for item in _items(job, step)]
        if not any(isinstance(item, Call) for item in items):
            raise probatio.Invalid("steps: none has a name and an action")
        at = await _start_time(job)
        return await job.start(
            lambda run_id: planning.start(
                job.engine, job.speaker, items, at=at, run_id=run_id
            )
        )


def _items(job: Job, step: dict[str, Any]) -> list[planning.Item]:
    seconds, data = _minutes(step.get("wait_minutes", 0)), step.get("data", {})
    action = step["action"].lower() if "action" in step else None
    if action in ("turn_on", "turn_off") and not data:
        action = action.removeprefix("turn_")
    # To guess whether a wait comes before or after its action could flood a lawn.
    if (
        ("name" in step) != (bool(action) or "until_state" in step)
        or (action and (seconds or "until_state" in step))
        or (data and action in (None, "on", "off"))
    ):
        raise probatio.Invalid(
            "each step is one of: name and action; wait_minutes; name and until_state."
            " data needs an action such as light.turn_on"
        )
    if "name" not in step:
        return [seconds]
    slots: dict[str, Any] = {"name": step["name"]}
    if action is None:
        timeout = seconds or _WAIT_MINUTES * 60
        state = step["until_state"]
        return [planning.Wait(one, state, timeout) for one in _entities(job, slots)]
    if action in ("on", "off"):
        return [
            planning.switch_call(job.engine.hass, one, on=action == "on")
            for one in _entities(job, slots)
        ]
    if "entity_id" in data:
        raise probatio.Invalid("data: the device belongs in name")
    if "." not in action:
        return [
            Call(f"{one.partition('.')[0]}.{action}", {"entity_id": [one], **data})
            for one in _entities(job, slots)
        ]
    try:
        # The action's domain tells a fan from the light of the same name.
        entity_ids = _entities(job, slots | {"domain": action.partition(".")[0]})
    except intent.MatchFailedError:
        entity_ids = _entities(job, slots)
    return [Call(action, {"entity_id": entity_ids, **data})]


class Pending(LedgerTool):
    """What is pending."""

    name = f"{DOMAIN}__pending"
    title = "What is pending"
    description = "List the plans that have not finished."
    annotations = READS

    def checked(self, args: dict[str, Any]) -> dict[str, Any]:
        """Ignore arguments. A small model invents some, and the list is the same."""
        return {}

    async def perform(self, job: Job) -> View:
        """List the speaker's open plans."""
        runs = planning.open_runs(job.engine, job.speaker)
        plans = [
            await reports.of_plan(job.engine, job.speaker, run.record)
            for run in runs[:_MOST_PLANS]
        ]
        return {"plans": plans, "total": len(runs)}


class History(LedgerTool):
    """What happened."""

    name = f"{DOMAIN}__history"
    title = "What happened"
    description = "List what you did earlier, and when the last restart was."
    annotations = READS
    parameters = probatio.Schema({_optional("name", "Device name"): cv.string})

    async def perform(self, job: Job) -> View:
        """List the speaker's latest commands."""
        engine, speaker = job.engine, job.speaker
        chosen = [*_entities(job, job.args)] if job.args else [None]
        deeds = [
            deed
            for entity_id in chosen
            for deed in await history.happened(engine, speaker, entity_id=entity_id)
        ]
        told: View = {"done": reports.rows(engine, deeds, dated=True)}
        if restart := history.last_restart(engine):
            told["last_restart"] = {
                "down_since": reports.local(restart.down_since),
                "up_at": reports.local(restart.at),
                "crash": not restart.clean,
            }
        return told


def _chosen(job: Job) -> str | None:
    """Return the ID of the plan that is meant, or None for the newest."""
    # A small model gives either in the other's place.
    if (name := job.args.get("run_id") or job.args.get("name")) is None:
        return None
    runs = planning.open_runs(job.engine, job.speaker)
    for run in runs:
        if name in (run.record.run_id, run.record.name):
            return run.record.run_id
    meant: set[str] = set()
    with suppress(intent.MatchFailedError):
        meant = set(_entities(job, {"name": name}))
    for run in runs:
        if any(meant.intersection(routine.mentions) for routine in run.plan.routines):
            return run.record.run_id
    raise Refused("nothing_pending")


class Cancel(LedgerTool):
    """Cancel."""

    name = f"{DOMAIN}__cancel"
    title = "Cancel a plan"
    description = "Cancel a plan. What it turned on for a while is turned off now."
    parameters = _WHICH

    async def perform(self, job: Job) -> View:
        """Cancel one of the speaker's plans."""

        async def cancel() -> View:
            record = await planning.cancel(job.engine, job.speaker, _chosen(job))
            return {"plan": await reports.of_plan(job.engine, job.speaker, record)}

        return await job.do(cancel)


class Extend(LedgerTool):
    """Extend."""

    name = f"{DOMAIN}__extend"
    title = "Extend a plan"
    description = "Give a plan more time. Negative minutes shorten it."
    parameters = _WHICH.extend({probatio.Required("minutes"): _NUMBER})

    async def perform(self, job: Job) -> View:
        """Move the deadline of one of the speaker's plans."""
        minutes = job.args["minutes"]
        seconds = math.copysign(_minutes(abs(minutes)), minutes)

        async def extend() -> View:
            record = await planning.extend(
                job.engine, job.speaker, seconds, _chosen(job)
            )
            return {"plan": await reports.of_plan(job.engine, job.speaker, record)}

        return await job.do(extend)


TOOLS: list[type[LedgerTool]] = [
    ForAWhile,
    Later,
    Plan,
    Pending,
    History,
    Cancel,
    Extend,
]
