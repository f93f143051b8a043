"""Generated plans, each with what it may do and what it must do at the devices.

The bounds follow from Home Assistant's meaning of each construct, not from the engine.
"""

from tests.world import act

from .pieces import COUNTERS, FLAG, KINDS, MODES, MOTION, REPORTING, Piece, Plan, once


class Generator:
    """`unit` is the length of a short delay, in seconds."""

    def __init__(self, random, unit, device_id=None):
        self.random, self.unit, self._device_id = random, unit, device_id
        self.kinds = {}
        # The devices that a plan brings back, and those that a timed plan uses.
        self.paired, self.punctual = set(), set()
        self.scripts, self._bodies = {}, {}
        self._names = 0
        self._lit = [self.device("outlet"), self.device("outlet")]
        self.scenes = [{"name": "lit", "entities": dict.fromkeys(self._lit, "on")}]

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def device(self, *kinds):
        kind = self.random.choice(kinds)
        entity_id = f"{KINDS[kind][0]}.{self.name(kind)}"
        self.kinds[entity_id] = kind
        return entity_id

    def command(self, entity_id, *, back=False):
        domain, _, *moves = KINDS[self.kinds[entity_id]]
        verb, state = moves[back]
        return once(act(f"{domain}.{verb}", entity_id), (entity_id, state))

    def seconds(self):
        return self.unit * self.random.choice([0.1, 0.5, 1, 3, 10])

    def delay(self):
        return Piece([{"delay": self.seconds()}])

    def mark(self, how="call", name=None):
        name = name or self.name("mark")
        text = name + " {{ tag }} {{ operation_id }}"
        if how == "message":
            step = act("notify.send_message", "notify.phone", message=text)
            return once(step, name).optional()
        if how == "event":
            # Its listener may die before it has passed the event on.
            step = {"event": "mark", "event_data": {"message": text}}
            return once(step, name).optional()
        step = act("rest_command.mark", message=text)
        return once(step | ({"response_variable": "r"} if how == "ask" else {}), name)

    def setting(self):
        return self.command(self.device(*REPORTING))

    def toggle(self):
        entity_id = self.device("outlet", "light")
        return once(
            act(f"{entity_id.split('.')[0]}.toggle", entity_id), (entity_id, "on")
        )

    def several(self):
        both = [self.device("outlet"), self.device("outlet")]
        return once(act("switch.turn_on", both), *((one, "on") for one in both))

    def scene(self):
        return once(
            {"scene": "scene.lit"}, *((one, "on") for one in self._lit)
        ).optional()

    def flag(self, inner):
        raised = Piece([act("input_boolean.turn_on", FLAG)])
        return raised + inner + act("input_boolean.turn_off", FLAG)

    def child(self):
        """Start another run, with the block."""
        inner = self.shared()
        return inner.within(_block(self._device_id) | {"steps": inner.steps}).optional()

    def count(self):
        counter = self.random.choice(COUNTERS)
        return once(act("counter.increment", counter), counter)

    def with_rules(self):
        piece = self.command(entity_id := self.device("outlet"))
        proof = {"condition": "state", "entity_id": entity_id, "state": "on"}
        rules = self.random.choice(
            [
                {"expect": [proof]},
                {"if_late": "run"},
                {"if_late": "ask"},
                {"timeout": 5},
                {"retries": 2},
            ]
        )
        return piece.within(
            {"action": "agent_ledger.step", "data": piece.steps[0] | rules}
        )

    def wait(self):
        what = self.random.choice(
            [
                {"wait_template": "{{ is_state('" + MOTION + "', 'on') }}"},
                {"wait_for_trigger": {"trigger": "state", "entity_id": MOTION}},
                {"wait_for_trigger": {"trigger": "event", "event_type": "never"}},
            ]
        )
        return Piece([what | {"timeout": self.seconds()}])

    def ask(self):
        return Piece([act("agent_ledger.ask", message="Go?", timeout=10 * self.unit)])

    def fail(self):
        go_on = self.random.random() < 0.7
        return Piece([act("rest_command.fail") | {"continue_on_error": go_on}])

    def call_script(self):
        name = self.random.choice([*self.scripts])
        body, data = self._bodies[name], {"tag": "{{ tag }}"}
        if self.random.random() < 0.3:
            step = act("script.turn_on", f"script.{name}", variables=data)
            return body.within(step).optional()
        piece = body.within(act(f"script.{name}", **data))
        return piece if self.scripts[name]["mode"] == "parallel" else piece.optional()

    def pair(self, inner, *kinds):
        self.paired.add(entity_id := self.device(*kinds or REPORTING))
        return self.command(entity_id) + inner + self.command(entity_id, back=True)

    def leaf(self):
        makers = {
            self.setting: 3,
            self.delay: 3,
            self.count: 2,
            self.mark: 1,
            self.toggle: 1,
            self.several: 1,
            self.with_rules: 1,
            self.wait: 1,
            self.call_script: 2 * bool(self.scripts),
            self.child: 0.5 * bool(self._device_id),
            self.scene: 0.4,
            self.ask: 0.4,
            self.fail: 0.4,
            lambda: self.mark(self.random.choice(["message", "event", "ask"])): 1,
            lambda: self.command(self.device("relay", "button", "garage")): 0.7,
            lambda: self.setting().within({"delay": 1, "enabled": False}, 0): 0.1,
            lambda: Piece([{"set_conversation_response": "{{ tag }}"}]): 0.1,
        }
        return self.random.choices([*makers], [*makers.values()])[0]()

    def loop(self, inner):
        form = self.random.choice(
            [
                {"count": 2},
                {"for_each": "{{ ['a', 'b'] }}"},
                {"while": "{{ repeat.index <= 2 }}"},
                {"until": "{{ repeat.index >= 2 }}"},
            ]
        )
        piece = inner.within({"repeat": form | {"sequence": inner.steps}}, 2)
        # A toggle goes back in the second round.
        for step in _walk(inner.steps):
            if step.get("action", "").endswith(".toggle"):
                entity_id = step["target"]["entity_id"]
                piece.most[entity_id, "off"] = piece.most[entity_id, "on"]
                piece.least[entity_id, "on"] = 0
        return piece

    def branch(self, inner):
        """Branch on a variable. The other branch must never act."""
        name, other = self.name("v"), self.setting().steps
        test = f"{{{{ {name} == 1 }}}}"
        step = self.random.choice(
            [
                {"if": test, "then": inner.steps, "else": other},
                {
                    "choose": [{"conditions": test, "sequence": inner.steps}],
                    "default": other,
                },
                {
                    "sequence": [
                        *inner.steps,
                        {"condition": "{{ not " + name + " }}"},
                        *other,
                    ]
                },
            ]
        )
        return Piece([{"variables": {name: "{{ 0 + 1 }}"}}]) + inner.within(step)

    def fork(self, inner):
        """Branch on a sensor that keeps changing. Only one branch may act."""
        name = self.name("mark")
        then, other = (self.mark(name=name) + self.delay() for _ in range(2))
        test = [{"condition": "state", "entity_id": MOTION, "state": "on"}]
        return (
            then.within({"if": test, "then": then.steps, "else": other.steps}) + inner
        )

    def parallel(self, inner):
        other = self.block(0)
        branches = [{"sequence": inner.steps}, {"sequence": other.steps}]
        return (inner + other).within({"parallel": branches})

    def block(self, depth):
        nests = [self.pair] * 4 + [self.loop, self.branch, self.fork, self.parallel]
        nests += [self.flag, lambda inner: self.pair(inner, "router", "lock")]
        piece = Piece()
        for _ in range(self.random.randint(1, 2)):
            if depth and self.random.random() < 0.7:
                piece += self.random.choice(nests)(self.block(depth - 1))
            else:
                piece += self.leaf()
        return piece

    def shared(self):
        """Return steps that several runs perform on one device."""
        inner = self.random.choice([self.mark, self.count, self.wait])() + self.delay()
        piece = self.pair(inner)
        return Piece(piece.steps, piece.most, inner.least)

    def script(self):
        body, name = self.shared(), self.name("routine")
        mode = self.random.choice(MODES)
        self.scripts[name] = {"sequence": body.steps, "mode": mode, "max": 100}
        self._bodies[name] = body

    def single(self):
        """Return a plan that is run once."""
        body, final = self.block(self.random.choice([1, 2, 2, 3])), Piece()
        if self.random.random() < 0.4:
            self.paired.add(entity_id := self.device(*REPORTING))
            body = self.command(entity_id) + body
            final = self.command(entity_id, back=True)
            if self.random.random() < 0.5:
                final = self.mark() + final
        if self.random.random() < 0.1:
            body += self.setting().within({"stop": "Enough"}, 0)
            body += Piece(self.setting().steps)
        fields = {"steps": body.steps} | (
            {"finally": final.steps} if final.steps else {}
        )
        if self.random.random() < 0.2:
            fields["grace"] = 2 * self.unit
        return Plan(fields, body, final)

    def family(self):
        """Return a plan that is run again and again under one key."""
        if self.scripts and self.random.random() < 0.3:
            name = self.random.choice([*self.scripts])
            mode = self.scripts[name]["mode"]
            return Plan({"script": f"script.{name}", "mode": mode}, self._bodies[name])
        body, mode = self.shared(), self.random.choice(MODES)
        return Plan({"steps": body.steps, "key": self.name("key"), "mode": mode}, body)

    def door(self):
        """Return a plan in which it is known when each guarded command is due."""
        before = set(self.kinds)
        body = self.ask() if self.random.random() < 0.3 else Piece()
        for _ in range(self.random.randint(0, 3)):
            body += self.random.choice(
                [self.delay, self.delay, self.setting, self.mark]
            )()
        door = self.device("lock", "garage")
        if self.kinds[door] == "lock":
            self.paired.add(door)
        body += self.command(door) + self.delay() + self.command(door, back=True)
        self.punctual |= self.kinds.keys() - before
        plan, due = Plan({"steps": body.steps}, body), 0
        for index, step in enumerate(body.steps):
            plan.offsets[str(index)] = due
            due += step.get("delay", 0)
        _, _, (_, opened), (_, closed) = KINDS[self.kinds[door]]
        plan.offsets[door, opened] = due - body.steps[-2]["delay"]
        if self.kinds[door] == "garage":
            plan.offsets[door, closed] = due
        return plan


def _walk(value):
    if isinstance(value, dict):
        yield value
        value = [*value.values()]
    if isinstance(value, list):
        for each in value:
            yield from _walk(each)


def _block(device_id):
    return {"device_id": device_id, "domain": "agent_ledger", "type": "run"}


def automation(plan, name, device_id):
    """Put a plan in an automation, which says when the block has returned."""
    plan.automation, tag = name, "{{ trigger.event.data.tag }}"
    fields = {k: v for k, v in plan.fields.items() if k not in ("key", "mode")}
    return {
        "id": name,
        "alias": name,
        "mode": plan.fields.get("mode", "parallel"),
        "triggers": [{"trigger": "event", "event_type": name}],
        "actions": [
            _block(device_id) | fields | {"run_id": tag, "variables": {"tag": tag}},
            act("rest_command.accepted", message=tag),
        ],
    }
