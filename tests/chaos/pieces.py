"""The kinds of device, and parts of plans with bounds on what they do to them.

An effect is named by an entity and the state that it is sent to, or is a mark: a call
that says which step of which firing it is.
"""

from collections import Counter
from dataclasses import dataclass, field

MOTION = "binary_sensor.motion"
COUNTERS = ["counter.a", "counter.b"]
HELPERS = {"counter": {one.partition(".")[2]: {} for one in COUNTERS}}
FLAG = "input_boolean.flag"
HELPERS["input_boolean"] = {"flag": {}}
MODES = ["single", "restart", "queued", "parallel"]
# Domain, device class, and the action and state that move it and that bring it back.
KINDS = {
    "valve": ("valve", "water", ("open_valve", "open"), ("close_valve", "closed")),
    "outlet": ("switch", "outlet", ("turn_on", "on"), ("turn_off", "off")),
    "light": ("light", None, ("turn_on", "on"), ("turn_off", "off")),
    "router": ("switch", "outlet", ("turn_off", "off"), ("turn_on", "on")),
    "relay": ("switch", None, ("turn_on", "on"), ("turn_off", "off")),
    "lock": ("lock", None, ("unlock", "unlocked"), ("lock", "locked")),
    "garage": ("cover", "garage", ("open_cover", "open"), ("close_cover", "closed")),
    "button": ("button", None, ("press", "pressed"), (None, "unknown")),
}
REPORTING = ["valve", "outlet", "light"]


@dataclass
class Piece:
    """Steps; the most that they may do; and the least, if their run completes."""

    steps: list = field(default_factory=list)
    most: Counter = field(default_factory=Counter)
    least: Counter = field(default_factory=Counter)

    def __add__(self, other):
        other = Piece([other]) if isinstance(other, dict) else other
        return Piece(
            self.steps + other.steps, self.most + other.most, self.least + other.least
        )

    def within(self, step, times=1):
        most, least = (
            Counter({key: n * times for key, n in bound.items()})
            for bound in (self.most, self.least)
        )
        return Piece([step], most, +least)

    def optional(self):
        return Piece(self.steps, self.most)


def once(step, *effects):
    return Piece([step], Counter(effects), Counter(effects))


@dataclass
class Plan:
    fields: dict
    body: Piece
    final: Piece = field(default_factory=Piece)
    # The automation that holds it as a block, if one does.
    automation: str | None = None
    # For a plan of fixed timing: when each step, and each guarded effect, is due.
    offsets: dict = field(default_factory=dict)
