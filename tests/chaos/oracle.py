"""The four counts, from what reached the devices and what callers were told.

**Repeated effect.** A device carried out a command more often than its plan says, or
one marked step arrived twice, or a counter is higher than its steps account for. A
clean-up may be sent again, so it counts each time that it changes the device.

**Lost run.** A caller was told of a run that the ledger lacks; a run is still open when
all faults are over and every question is answered; it ended early without a cause; it
completed, but a step or its `finally` never reached a device that was there for it; or
a counter has lost a step that the ledger calls done.

**Left on.** A device that its plan brings back is not back once the faults are over
and all delays have passed. This is looked at before anybody answers the parked runs,
and again after.

**Guarded command sent late.** It left more than a minute after it was due, in true
time. It is due after its plan's delays, counted from the start or the last go-ahead.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .pieces import COUNTERS, FLAG, KINDS, REPORTING, Plan

COUNTS = ("repeated effects", "lost runs", "things left on", "guarded sent late")
REPEATED, LOST, LEFT_ON, LATE = COUNTS
ERRORS = "unexpected errors"
OPEN = ("running", "waiting", "awaiting_approval", "needs_review")
# The minute, and the time that a plan's own calls and commits take.
_GUARDED_SECONDS = 60 + 5
_RESTING = ("off", "closed", "locked")


@dataclass
class Arrival:
    """A command at a device. `tag` and `run_id` are known for some."""

    effect: object
    at: float
    applied: bool = True
    changed: bool = True
    tag: str | None = None
    run_id: str | None = None
    operation: str | None = None

    @classmethod
    def of_mark(cls, text, at):
        name, tag, operation = text.split()
        return cls(name, at, tag=tag, operation=operation)


@dataclass
class Firing:
    """One request for a run, whose ID is `tag`."""

    tag: str
    plan: Plan
    accepted: bool = False
    # True times at which the plan's start was due, as of each start or go-ahead.
    starts: list = field(default_factory=list)
    cancelled: bool = False
    # A person chose to leave a step out.
    waived: bool = False


class Oracle:
    def __init__(self, generator):
        self.generator = generator
        self.firings, self.arrivals = {}, []
        self.faults, self.tally = [], Counter()
        # Devices that were ever away, and those that only assume their state.
        self.absent, self.optimistic = set(), set()
        self._unknowable, self._unrecordable = set(), set()
        # Steps, by run and ID: in flight at a crash, and answered by a person.
        self.interrupted, self.answered = set(), set()

    def fault(self, count, what):
        if (count, what) not in self.faults:
            self.faults.append((count, what))

    def note_unrecordable(self, since):
        """Note that the hub died with no way to record what it had sent since then."""
        self._unrecordable |= {
            a.effect[0]
            for a in self.arrivals
            if a.at >= since and self._is_cleanup(a.effect)
        }

    def left_on(self, state_of):
        """Return the devices that are not back. An optimistic one gets one send."""
        last = {a.effect[0]: a for a in self.arrivals if isinstance(a.effect, tuple)}
        found = []
        for entity_id in sorted(self.generator.paired & last.keys()):
            back = KINDS[self.generator.kinds[entity_id]][3][1]
            if state_of(entity_id) == back:
                continue
            if entity_id in self.optimistic and last[entity_id].effect[1] == back:
                self._unknowable.add(entity_id)
            else:
                found.append(entity_id)
        return found

    def check_left_on(self, state_of):
        for entity_id in self.left_on(state_of):
            self.fault(LEFT_ON, f"{entity_id} is {state_of(entity_id)}")

    def check(self, runs, helpers):
        """Judge the whole history. `runs` holds every run, with its steps, by ID."""
        self.tally["clean-ups dropped by a device that cannot report"] = len(
            self._unknowable
        )
        self._check_repeats()
        self._check_counters(runs, helpers)
        if helpers[FLAG] != "off":
            self.fault(LEFT_ON, f"{FLAG} is {helpers[FLAG]}")
        for run in runs.values():
            self.tally[f"runs {run['status']}"] += 1
            if run["status"] in OPEN:
                self.fault(LOST, f"{run['run_id']} is still {run['status']}")
            self._count_settled(run)
        for firing in self.firings.values():
            if run := runs.get(firing.tag):
                self._check_outcome(firing, run)
            elif firing.accepted:
                self.fault(LOST, f"{firing.tag} is not in the ledger")
            self._check_lateness(firing)

    def _is_cleanup(self, effect):
        if not isinstance(effect, tuple):
            return False
        kind = self.generator.kinds[effect[0]]
        return kind == "router" or (kind != "garage" and effect[1] in _RESTING)

    def _check_repeats(self):
        done, allowed = Counter(), Counter()
        for tag, firing in self.firings.items():
            for effect, most in (firing.plan.body + firing.plan.final).most.items():
                allowed[effect, None] += most
                allowed[effect, tag] += most
        for arrival in self.arrivals:
            self.tally["commands"] += 1
            cleanup = self._is_cleanup(arrival.effect)
            if cleanup and arrival.applied and not arrival.changed:
                self.tally["clean-ups that changed nothing"] += 1
            elif arrival.applied:
                done[arrival.effect, None] += 1
                # A successor may send a clean-up in another's place.
                if arrival.tag and not cleanup:
                    done[arrival.effect, arrival.tag] += 1
                if arrival.operation:
                    done[arrival.effect, arrival.operation] += 1
                    allowed[arrival.effect, arrival.operation] = 1
        for effect in dict.fromkeys(effect for effect, _ in done - allowed):
            if effect[0] in self._unrecordable:
                self.tally["repeated after a clean-up that no disk could record"] += 1
            else:
                self.fault(REPEATED, f"{effect} happened too often")

    def _check_counters(self, runs, helpers):
        for counter in COUNTERS:
            steps = Counter(step["status"] for step in counted(runs, counter))
            most = sum(f.plan.body.most[counter] for f in self.firings.values())
            value = int(helpers[counter])
            if value > min(most, steps["done"] + steps["uncertain"]):
                self.fault(REPEATED, f"{counter} is {value} after {dict(steps)}")
            elif value < steps["done"]:
                self.fault(LOST, f"{counter} is {value} after {dict(steps)}")

    def _check_outcome(self, firing, run):
        plan, status, reason = firing.plan, run["status"], run["reason_code"]
        text = str(plan.fields)
        has_cause = {
            "cancelled": firing.cancelled,
            "approval_denied": firing.cancelled,
            "approval_expired": "agent_ledger.ask" in text,
            "replaced": plan.fields.get("mode") == "restart",
            "superseded": "mode" in plan.fields,
            "wound_down": True,
            "late": True,
            "error": "rest_command.fail" in text,
        }
        if status not in (*OPEN, "completed") and not has_cause.get(reason):
            self.fault(LOST, f"{firing.tag} is {status}: {run['reason']}")
        if firing.waived or status in OPEN:
            return
        least = plan.body.least if status == "completed" else Counter()
        if not firing.cancelled:
            least += Counter({k: 1 for k in plan.final.least if isinstance(k, str)})
        arrived = Counter(
            a.effect for a in self.arrivals if a.tag in (None, firing.tag)
        )
        for step in run["steps"]:
            if step["action"] == "counter.increment" and step["status"] == "done":
                arrived.update(step["entities"])
        for effect in least - arrived:
            # A second command to the same state is not needed to get there, and a
            # toggle goes by what an optimistic entity shows.
            held = isinstance(effect, tuple) and (
                arrived[effect]
                or (effect[0] in self.optimistic and arrived[effect[0], "off"])
            )
            if not (held or effect[0] in self.absent or self._is_cleanup(effect)):
                self.fault(LOST, f"{firing.tag} is {status} without {effect}")

    def _check_lateness(self, firing):
        for arrival in self.arrivals:
            if (offset := firing.plan.offsets.get(arrival.effect)) is None:
                continue
            self.tally["guarded commands timed"] += 1
            _, start = [s for s in firing.starts if s[0] <= arrival.at][-1]
            late = arrival.at - start - offset
            if late > _GUARDED_SECONDS:
                self.fault(LATE, f"{arrival.effect} left {late:.0f} s late")

    def _count_settled(self, run):
        kinds = defaultdict(str, self.generator.kinds)
        for step in run["steps"]:
            name, entities = (run["run_id"], step["step_id"]), step.get("entities")
            if (
                name in self.interrupted
                and entities
                and all(
                    one in (*COUNTERS, FLAG)
                    or (
                        kinds[one] in (*REPORTING, "router")
                        and one not in self.optimistic
                    )
                    for one in entities
                )
            ):
                self.tally["interrupted"] += 1
                if name in self.answered:
                    self.tally["interrupted, put to a person"] += 1
                elif step["status"] == "uncertain":
                    self.tally[f"interrupted, left uncertain, run {run['status']}"] += 1
                else:
                    self.tally["interrupted, settled"] += 1


def counted(runs, counter):
    """Return the steps that count on a counter."""
    steps = (step for run in runs.values() for step in run["steps"])
    return [step for step in steps if step.get("entities") == [counter]]
