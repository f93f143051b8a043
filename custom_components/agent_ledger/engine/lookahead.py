"""Reading the rest of a plan without running it: every branch, every called script.

Templates are rendered with the present variables. A wait counts as its time-out, or as
nothing. Where branches differ in time the quickest counts, so that nothing stays on
longer than some way through the plan would leave it.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.template import render_complex

from ..model.commands import Call, Command, Kind
from ..model.records import Step
from . import touches
from .nodes import MAX_NESTING, Node
from .outlook import CONTINUING, Outlook, Sighting
from .rendering import render, switched_scripts
from .routines import Routine
from .run import Run
from .schemas import ASK, seconds
from .spot import Scope, Spot, repeat_variable
from .strand import Strand

# After this many steps, loops are read for one more round only, and no script
# is read twice with the same variables.
_BUDGET = 1000
# A longer reading would hold up the event loop, on a small hub.
_AT_ONCE = 100
# A template may raise anything on variables that it was not written for.
_IF_IT_RENDERS = suppress(Exception)


@dataclass(slots=True)
class _Way:
    """One way through the plan, as far as it has been read."""

    variables: dict[str, Any]
    time: float
    chain: str | None
    certain: bool = True
    scripts: tuple[str, ...] = ()

    def fork(self, **changes: Any) -> _Way:
        return replace(self, **{"variables": self.variables.copy(), **changes})


def _chain(strand: dict[str, Any]) -> str | None:
    return CONTINUING if strand["pace"].get("resting") else None


def of_run(run: Run, *, with_finally: bool) -> Reading:
    """Read on from where the run stands."""
    return Reading(run, lambda reader: reader.rest(with_finally))


def of_block(
    scope: Scope, nodes: list[Node], frame: dict[str, Any], prefix: str
) -> Reading:
    """Read the rest of one block."""
    return Reading(scope.run, lambda r: r.block(nodes, frame, r.start(scope), prefix))


def within(spot: Spot) -> Reading:
    """Read the rest of one step that holds others."""
    return Reading(
        spot.run,
        lambda r: r.node(spot.node, spot.state, r.start(spot.scope), spot.step_id),
    )


class Reading:
    """A reading that is yet to be made, in one of the ways below."""

    def __init__(self, run: Run, walk: Callable[[_Reader], Iterator[None]]) -> None:
        self._reader, self._walk = _Reader(run), walk

    def as_of(self, moment: float, parked: list[int] | None = None) -> Reading:
        """Read as if it were still `moment`, and those steps were `parked`."""
        self._reader.now = moment
        if parked is not None:
            self._reader.parked = parked
        return self

    def at_once(self) -> Outlook:
        """Read without letting the event loop turn."""
        for _ in self._walk(self._reader):
            pass
        return self._reader.outlook

    def if_short(self) -> Outlook | None:
        """Read at once, unless too much lies ahead for that."""
        steps = islice(self._walk(self._reader), _AT_ONCE, None)
        return None if any(True for _ in steps) else self._reader.outlook

    def first_command(self) -> Sighting | None:
        """Read no further than the first command."""
        commands = self._reader.outlook.commands
        for _ in self._walk(self._reader):
            if commands:
                break
        return commands[0] if commands else None

    async def in_turns(self, strand: Strand | None = None) -> Outlook:
        """Read a short way at once, and on over many turns, unless `strand` stops."""
        run = self._reader.run
        for _ in islice(self._walk(self._reader), _AT_ONCE, None):
            if run.engine.turnstile.spent():
                await run.engine.turnstile.wait()
                if strand:
                    strand.check()
                if run.closed:
                    return Outlook()
        return self._reader.outlook


class _Reader:
    """Its walks pause before each step."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.hass = run.engine.hass
        self.now = run.engine.clock.now()
        self.parked = [step.id for step in run.parked]
        self.outlook = Outlook()
        self.budget = _BUDGET
        self.scripts_read: set[tuple[str, str]] = set()
        # What the run has touched, and no clean-up has been seen for yet.
        self.unfound = {*touches.touched(run)}
        self.described: dict[str, Command] = {}

    def start(self, scope: Scope) -> _Way:
        return _Way(scope.variables(), self.now, None)

    def rest(self, with_finally: bool) -> Iterator[None]:
        run, steps, main = self.run, self.run.plan.steps, self.run.cursor["main"]
        way = self.start(Scope(run, ""))
        way.chain = _chain(run.cursor.get("final") or main)
        if steps and (run.record.outcome is None or run.ended_unread):
            if steps.variables and "frame" not in main:
                self.defaults(steps, way)
            yield from self.block(steps.nodes, main.get("frame"), way, "")
        if with_finally and run.plan.final and not run.finished:
            frame = run.cursor.get("final", {}).get("frame")
            yield from self.block(run.plan.final.nodes, frame, way, "finally.")

    def block(
        self, nodes: list[Node], frame: dict[str, Any] | None, way: _Way, prefix: str
    ) -> Iterator[None]:
        first, state = (frame["i"], frame.get("s")) if frame else (0, None)
        for index in range(first, len(nodes)):
            yield from self.node(nodes[index], state or {}, way, f"{prefix}{index}")
            state = None

    def node(
        self, node: Node, state: dict[str, Any], way: _Way, step_id: str
    ) -> Iterator[None]:
        yield
        self.budget -= 1
        if not state and "enabled" in node.config:
            with _IF_IT_RENDERS:
                if not render_complex(node.config["enabled"], way.variables):
                    return
        step = self.run.steps.get(state.get("step", -1))
        match node.kind:
            case cv.SCRIPT_ACTION_REPEAT:
                yield from self._repeat(node, state, way, step_id)
            case cv.SCRIPT_ACTION_PARALLEL:
                yield from self._parallel(node, state, way, step_id)
            case _ if node.blocks:
                yield from self._choose(node, state, way, step_id)
            case cv.SCRIPT_ACTION_DELAY:
                self._wait(node.config["delay"], state, step, way)
                self.outlook.deadlines[step_id] = way.time
            case cv.SCRIPT_ACTION_WAIT_TEMPLATE | cv.SCRIPT_ACTION_WAIT_FOR_TRIGGER:
                self._wait(node.config.get("timeout", 0), state, step, way)
            case cv.SCRIPT_ACTION_VARIABLES:
                way.certain &= not node.templates
                with _IF_IT_RENDERS:
                    variables = node.config["variables"]
                    way.variables |= variables.async_simple_render(way.variables)
            case cv.SCRIPT_ACTION_CHECK_CONDITION | cv.SCRIPT_ACTION_STOP:
                way.certain = False
            case cv.SCRIPT_ACTION_SET_CONVERSATION_RESPONSE:
                pass
            case _:
                yield from self._command(node, state, step, way, step_id)

    def _wait(
        self, period: Any, state: dict[str, Any], step: Step | None, way: _Way
    ) -> None:
        way.certain = False
        if step:
            way.time = step.facts.get("due", way.time)
        elif not state:
            with _IF_IT_RENDERS:
                way.time += seconds(render_complex(period, way.variables))

    def _choose(
        self, node: Node, state: dict[str, Any], way: _Way, step_id: str
    ) -> Iterator[None]:
        if "block" in state or not node.tests:
            name = state.get("block") or next(iter(node.blocks))
            yield from self.block(
                node.blocks[name], state.get("frame"), way, f"{step_id}.{name}."
            )
            return
        ways = [way.fork()] if len(node.tests) == len(node.blocks) else []
        for name, nodes in node.blocks.items():
            ways.append(fork := way.fork(certain=False))
            yield from self.block(nodes, None, fork, f"{step_id}.{name}.")
        self._join(way, ways, min(fork.time for fork in ways))
        way.certain &= all(
            below.kind in _PASSED_AT_ONCE for below in node.walk() if not below.blocks
        )

    def _parallel(
        self, node: Node, state: dict[str, Any], way: _Way, step_id: str
    ) -> Iterator[None]:
        ways = []
        for name, nodes in node.blocks.items():
            branch = state.get("branches", {}).get(name, {})
            if "halt" in branch:
                continue
            # A branch under way is its own strand's to run.
            ways.append(fork := way.fork(certain=way.certain and not branch))
            if branch:
                fork.variables |= branch["layer"]
                fork.chain = _chain(branch)
            yield from self.block(
                nodes, branch.get("frame"), fork, f"{step_id}.{name}."
            )
        if ways:
            self._join(way, ways, max(fork.time for fork in ways))
            way.certain = all(fork.certain for fork in ways)

    @staticmethod
    def _join(way: _Way, ways: list[_Way], time: float) -> None:
        chains = {fork.chain for fork in ways}
        way.time, way.chain = time, chains.pop() if len(chains) == 1 else None
        for fork in reversed(ways):
            way.variables = fork.variables | way.variables

    def _repeat(
        self, node: Node, state: dict[str, Any], way: _Way, step_id: str
    ) -> Iterator[None]:
        repeat, nodes = node.config["repeat"], node.blocks["repeat"]
        done, count = state.get("round", 0), state.get("count")
        items = self.run.stored(f"#{step_id}", "items")
        outer = way.variables.get("repeat")
        if "frame" in state:
            way.variables |= state["layer"]
            yield from self.block(nodes, state["frame"], way, f"{step_id}.round{done}.")
        elif "round" not in state:
            with _IF_IT_RENDERS:
                if "for_each" in repeat:
                    items = [*render_complex(repeat["for_each"], way.variables)]
                    count = len(items)
                elif "count" in repeat:
                    count = int(render_complex(repeat["count"], way.variables))
        way.certain = False
        before = way.time
        for index in range(done + 1, (done + 1 if count is None else count) + 1):
            way.variables["repeat"] = repeat_variable(index, count, items)
            yield from self.block(nodes, None, way, f"{step_id}.round{index}.")
            # Each item may name another entity, so a list is read on for those left.
            if self.budget < (-10 * _BUDGET if items and self.unfound else 0):
                break
        if count is None and (done or "while" in node.tests):
            way.time = before
        way.variables["repeat"] = outer

    def defaults(self, routine: Routine, way: _Way) -> None:
        """Add a script's own variables."""
        with _IF_IT_RENDERS:
            if routine.variables:
                own = routine.variables.config["variables"]
                way.variables = own.async_render(self.hass, way.variables)

    def _script(
        self,
        entity_id: str,
        variables: dict[str, Any],
        frame: dict[str, Any] | None,
        way: _Way,
        step_id: str,
    ) -> Generator[None, None, _Way]:
        inner = way.fork(variables=variables, scripts=(*way.scripts, entity_id))
        reading = (entity_id, repr(variables))
        if frame is None and (
            entity_id in way.scripts
            or len(way.scripts) > MAX_NESTING
            or (self.budget < 0 and reading in self.scripts_read)
            or self.budget < -100 * _BUDGET
        ):
            return inner
        self.scripts_read.add(reading)
        with _IF_IT_RENDERS:
            if routine := self.run.script(entity_id):
                if frame is None:
                    inner.certain = False
                    self.defaults(routine, inner)
                yield from self.block(routine.nodes, frame, inner, f"{step_id}.script.")
        return inner

    def _command(
        self,
        node: Node,
        state: dict[str, Any],
        step: Step | None,
        way: _Way,
        step_id: str,
    ) -> Iterator[None]:
        script, variables = state.get("script"), self.run.slots.get(step_id, {})
        call = None
        if not script:
            if step and step.attempts:
                way.time = min(way.time, step.started)
            call = step.command.call if step and step.command else self._call(node, way)
            if call:
                script = self.run.plan.script_for(self.hass, call.action)
                variables = call.data
        if script:
            inner = yield from self._script(
                script, {**variables}, state.get("frame"), way, step_id
            )
            way.time, way.chain, way.certain = inner.time, inner.chain, inner.certain
        elif call and call.action == ASK:
            way.certain = False
        elif step and step.command and step.command.effects:
            # A person has been asked about a parked step's guarded effects.
            asked = step.id in self.parked
            effects = [e for e in step.command.effects if not (e.guarded and asked)]
            self._sight(step.command._replace(effects=effects), way, step_id)
        elif call and not (yield from self._starts_scripts(call, way, step_id)):
            self._sight(self._describe(call), way, step_id)
        elif not call:
            self._sight(Command(Call("", {}), Kind.OPAQUE, []), way, step_id)

    def _describe(self, call: Call) -> Command:
        """Describe each call once: a reading is over before the home changes much."""
        if (text := repr(call)) not in self.described:
            self.described[text] = touches.effects_of(self.run, call)
        return self.described[text]

    def _starts_scripts(
        self, call: Call, way: _Way, step_id: str
    ) -> Generator[None, None, bool]:
        scripts = []
        with _IF_IT_RENDERS:
            if call.action.endswith(".turn_on"):
                scripts = switched_scripts(self.hass, call)
        first = len(self.outlook.commands)
        for entity_id in scripts:
            variables = dict(call.data.get("variables") or {})
            inner = yield from self._script(entity_id, variables, None, way, step_id)
            way.chain = inner.chain
        for sighting in self.outlook.commands[first:]:
            sighting.elsewhere = True
        return bool(scripts)

    def _sight(self, command: Command, way: _Way, step_id: str) -> None:
        if any(effect.cleanup for effect in command.effects):
            way.chain = step_id if way.chain is None else way.chain
            self.unfound -= {e.subject for e in command.effects if e.cleanup}
        elif command.kind not in (Kind.MESSAGE, Kind.READ):
            way.chain = None
        chain = step_id if way.chain is None else way.chain
        self.outlook.commands.append(
            Sighting(step_id, way.time, command.effects, chain, way.certain)
        )

    def _call(self, node: Node, way: _Way) -> Call | None:
        if node.kind == cv.SCRIPT_ACTION_FIRE_EVENT:
            return None
        with _IF_IT_RENDERS:
            if node.kind == cv.SCRIPT_ACTION_DEVICE_AUTOMATION:
                return self.run.engine.home.device_call(node.config)
            call = render(self.hass, node, way.variables)[0]
            if not node.templates or call.data.get("entity_id", True):
                return call
        with _IF_IT_RENDERS:
            return self._for_touched(node, way)
        return None

    def _for_touched(self, node: Node, way: _Way) -> Call:
        """Aim a call whose target will not render at the touched entities."""
        config = node.config
        if node.label == "agent_ledger.step":
            config = config["data"]
        action = render_complex(config["action"], way.variables)
        data: dict[str, Any] = {}
        with _IF_IT_RENDERS:
            data = {**render_complex(config.get("data", {}), way.variables)}
        with _IF_IT_RENDERS:
            target = render_complex(config.get("target", {}), way.variables)
            cv.entity_ids(target.get("entity_id", []))
            if any(target.values()):
                return Call(action, data | target)
        domain = action.partition(".")[0].replace("homeassistant", "")
        entities = {subject.partition("#")[0] for subject in touches.touched(self.run)}
        data["entity_id"] = sorted(
            one for one in entities if domain in ("", one.partition(".")[0])
        )
        way.certain = False
        return Call(action, data)


_PASSED_AT_ONCE = (cv.SCRIPT_ACTION_CALL_SERVICE, cv.SCRIPT_ACTION_VARIABLES)
