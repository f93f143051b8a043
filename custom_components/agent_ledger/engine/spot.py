"""Variables, scoped as Home Assistant scopes them, and a step's view of its run."""

from dataclasses import dataclass
import logging
from typing import TYPE_CHECKING, Any

from homeassistant.core import HomeAssistant
from homeassistant.exceptions import ConditionError
from homeassistant.helpers import trace
from homeassistant.helpers.condition import ConditionChecker

from ..model import codec
from ..model.records import Step
from ..model.secrets import Redactor
from ..model.status import Reason, StepStatus
from .halts import Abort
from .nodes import Node
from .strand import Strand

if TYPE_CHECKING:
    from .run import Run

_LOGGER = logging.getLogger(__name__)


def repeat_variable(
    index: int, count: int | None, items: list[Any] | None
) -> dict[str, Any]:
    """Return the variable `repeat` for a round, counted from 1."""
    repeat: dict[str, Any] = {"first": index == 1, "index": index}
    if count:
        repeat["last"] = index == count
    if items and items[index - 1] is not None:
        repeat["item"] = items[index - 1]
    return repeat


@dataclass(slots=True)
class Scope:
    """A script's variables, under the layers of the loops and branches that it is in.

    A loop's layer holds `repeat`. A parallel branch's layer holds its own `wait`.
    Layers live in the cursor; everything else belongs to the script as a whole.
    """

    run: Run
    name: str
    # Outermost first, each with whether it belongs to a parallel branch.
    layers: tuple[tuple[dict[str, Any], bool], ...] = ()

    def inside(self, layer: dict[str, Any], *, branch: bool = False) -> Scope:
        """Return the scope of a loop or branch."""
        return Scope(self.run, self.name, (*self.layers, (layer, branch)))

    def variables(self) -> dict[str, Any]:
        """Return a copy of what templates see."""
        variables = dict(self.run.slots.get(self.name, ()))
        for layer, _ in self.layers:
            variables.update(layer)
        return variables

    def assign(self, name: str, value: Any, *, per_branch: bool = False) -> None:
        """Set a variable where it is defined, or else for the whole script."""
        self.run.note_secrets({name: value})
        for layer, branch in reversed(self.layers):
            if per_branch if branch else name in layer:
                # What cannot be stored must fail this step, not the next commit.
                codec.dumps(value)
                layer[name] = value
                return
            layer.pop(name, None)
        self.run.store(self.name, name, value)


@dataclass(slots=True)
class Spot:
    """One node, as one run reaches it once. `state` is empty until the step begins."""

    strand: Strand
    scope: Scope
    node: Node
    step_id: str
    state: dict[str, Any]

    @property
    def run(self) -> Run:
        """The run."""
        return self.strand.run

    @property
    def hass(self) -> HomeAssistant:
        """Home Assistant."""
        return self.strand.run.engine.hass

    @property
    def step(self) -> Step | None:
        """The ledger entry, if it is open."""
        return self.strand.run.steps.get(self.state.get("step", -1))

    def variables(self) -> dict[str, Any]:
        """Return what this step's templates see."""
        if not self.node.templates:
            return {}
        variables = self.scope.variables()
        variables.setdefault("operation_id", self.run.operation_id(self.step_id))
        return variables

    def begin(self, action: str | None = None) -> Step:
        """Open the ledger entry."""
        step = self.run.begin_step(self.step_id, action or self.node.label)
        if alias := self.node.config.get("alias"):
            step.facts["alias"] = alias
        self.state["step"] = step.id
        return step

    def record(
        self, status: StepStatus, reason: Reason | None = None, **facts: Any
    ) -> None:
        """End the ledger entry, opening it first for a step that takes no time."""
        self.run.end_step(self.step or self.begin(), status, reason, **facts)

    def abort(self, why: object) -> Abort:
        """Record the step as failed, and return what ends its script."""
        text = "" if why is None else str(why)
        self.record(StepStatus.FAILED, Reason.ERROR, error=text)
        return Abort(text)

    async def test(self, name: str) -> bool | None:
        """Check one of the node's tests."""
        return self.check((await self.node.checkers(self.hass))[name])

    def check(self, checkers: list[ConditionChecker]) -> bool | None:
        """Tell whether conditions hold. Return None if that fails, as HA does."""
        variables = self.variables()
        try:
            return all(
                c.async_check(variables=variables) is not False for c in checkers
            )
        except ConditionError as err:
            hide = Redactor(self.run.record.secrets).text
            _LOGGER.warning(
                "%s: error in a condition of step %s: %s",
                *map(hide, (self.run.record.name, self.step_id, str(err))),
            )
            return None
        finally:
            # Conditions add to a trace that nobody reads here, without limit.
            trace.trace_clear()
