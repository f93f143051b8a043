"""Callers, and a person who goes and looks before answering. Public actions only."""

from .oracle import Firing, counted
from .pieces import COUNTERS, FLAG, KINDS

_SENT_TO = {
    f"{domain}.{verb}": state
    for domain, _, *moves in KINDS.values()
    for verb, state in moves
}


class People:
    """`hub` has `ledger`, `fire` and `state`; `now` tells the true time."""

    def __init__(self, oracle, random, now):
        self.oracle, self.random, self.now = oracle, random, now
        self.hub = None

    def firing(self, plan):
        tag = f"run{len(self.oracle.firings)}"
        self.oracle.firings[tag] = Firing(tag, plan)
        return self.oracle.firings[tag]

    async def request(self, firing):
        """Ask for a run. Asking again, as a caller does who got no answer, is safe."""
        plan, tag = firing.plan, firing.tag
        if plan.offsets and tag not in await self.listed():
            firing.starts.append((self.now(), self.now()))
        if plan.automation:
            await self.hub.fire(plan.automation, tag)
            return
        run = await self.hub.ledger(
            "run", run_id=tag, variables={"tag": tag}, **plan.fields
        )
        firing.accepted |= run["run_id"] == tag

    def block_returned(self, tag):
        firing = self.oracle.firings[tag]
        # In `single` mode the block also returns if another run holds the key.
        firing.accepted |= firing.plan.fields.get("mode") != "single"

    async def listed(self, **which):
        runs, more = {}, {}
        while True:
            page = await self.hub.ledger("list_runs", **which, **more)
            runs |= {run["run_id"]: run for run in page["runs"]}
            if page["next_cursor"] is None:
                return runs
            more = {"cursor": page["next_cursor"]}

    async def runs(self, **which):
        return {
            run_id: await self.hub.ledger("get_run", run_id=run_id)
            for run_id in await self.listed(**which)
        }

    async def helpers(self):
        return {one: await self.hub.state(one) for one in (*COUNTERS, FLAG)}

    async def cancel(self):
        waiting = await self.listed(status=["waiting", "running", "needs_review"])
        if tags := [tag for tag in waiting if tag in self.oracle.firings]:
            self.oracle.firings[tag := self.random.choice(tags)].cancelled = True
            await self.hub.ledger("cancel", run_id=tag)

    async def postpone(self):
        waiting = await self.listed(status="waiting")
        firings = self.oracle.firings
        if tags := [t for t in waiting if t in firings and not firings[t].plan.offsets]:
            await self.hub.ledger("reschedule", run_id=self.random.choice(tags), by=90)

    async def answer(self):
        """Answer one question of each run that has any. Return whether any had."""
        asking = await self.listed(status=["needs_review", "awaiting_approval"])
        for run_id in asking:
            run = await self.hub.ledger("get_run", run_id=run_id)
            firing = self.oracle.firings.get(run_id) or Firing(run_id, None)
            if step := next((s for s in run["steps"] if s.get("parked")), None):
                await self._resolve(firing, run, step)
            elif run["approval_id"]:
                agreed = self.random.random() < 0.8
                firing.cancelled |= not agreed
                self._go_ahead(firing, "0")
                await self.hub.ledger(
                    "approve" if agreed else "deny", approval_id=run["approval_id"]
                )
        return bool(asking)

    def _go_ahead(self, firing, step_id):
        if firing.plan and firing.plan.offsets:
            firing.starts.append(
                (self.now(), self.now() - firing.plan.offsets[step_id])
            )

    async def _resolve(self, firing, run, step):
        happened = await self._has_happened(run, step)
        outcome = "done" if any(happened) else "retry"
        if not any(happened) and self.random.random() < 0.2:
            outcome = "skip"
        firing.waived |= outcome != "retry" and not all(happened)
        self.oracle.answered.add((run["run_id"], step["step_id"]))
        self._go_ahead(firing, step["step_id"])
        await self.hub.ledger(
            "resolve", run_id=run["run_id"], step_id=step["step_id"], outcome=outcome
        )

    async def _has_happened(self, run, step):
        """Tell, for each target of a step, whether the device carried it out."""
        arrivals, data = self.oracle.arrivals, step.get("data", {})
        if not step.get("attempts") or step["action"] == "rest_command.fail":
            return [False]
        if text := data.get("event_data", data).get("message"):
            return [any(a.operation == text.split()[-1] for a in arrivals)]
        if step["action"] == "counter.increment":
            (counter,) = step["entities"]
            steps = counted(await self.runs(), counter)
            done = sum(each["status"] == "done" for each in steps)
            return [int(await self.hub.state(counter)) > done]
        state = _SENT_TO.get(step["action"])
        earlier = sum(
            (each["action"], each.get("entities")) == (step["action"], step["entities"])
            and each["status"] == "done"
            for each in run["steps"]
        )
        return [
            earlier
            < sum(
                a.applied
                and a.run_id in (None, run["run_id"])
                and a.effect[0] == entity_id
                and state in (None, a.effect[1])
                for a in arrivals
            )
            for entity_id in step["entities"]
        ]
