"""Take a call apart into effects: one for each entity, however it was reached."""

from collections.abc import Iterator, Mapping
from typing import Any

from homeassistant.core import HomeAssistant, State
from homeassistant.helpers import entity_registry as er, group

from .. import rules
from ..model.commands import Call, Command, Effect, Kind
from . import internals, targets
from .guards import Guards
from .reports import Reports

type Data = Mapping[str, Any]


class Describer:
    """Describes calls against the present state of the home."""

    def __init__(self, hass: HomeAssistant, reports: Reports, guards: Guards) -> None:
        self._hass = hass
        self._reports = reports
        self._guards = guards

    def describe(self, call: Call) -> Command:
        """Return the call with its effects."""
        action = call.action.lower()
        rule = rules.rule_for(action)
        try:
            if rule is None:
                return Command(call, Kind.OPAQUE, self._unknown(call))
            effects = self._effects(action, rule, call.data)
        except rules.BAD_DATA:
            # Home Assistant will refuse the call, and give the reason.
            return Command(call, Kind.OPAQUE, [])
        if len(effects) == 1:
            return Command(call, effects[0].kind, effects)
        effects = self._once_each(effects)
        kinds = {effect.kind for effect in effects} or {rule.kind}
        return Command(call, kinds.pop() if len(kinds) == 1 else Kind.OPAQUE, effects)

    def _effects(self, action: str, rule: rules.Rule, data: Data) -> list[Effect]:
        if rule.domain is None:
            return self._untargeted(action, rule, data)
        if rule.field == "entity_id":
            target = data
            fields = {k: v for k, v in data.items() if k not in targets.TARGET_KEYS}
        else:
            target, fields = {"entity_id": data[rule.field]}, dict(data)
        entities, implied = targets.resolve(self._hass, target, rule.domain)
        if implied:
            entities += [one for one in implied if self._reaches(action, rule, one)]
        if rule.domain == rules.ANY_DOMAIN and rule.kind is Kind.SETTING:
            return self._by_domain(action.partition(".")[2], entities, fields)
        return self._on_each(action, rule, entities, fields)

    def _reaches(self, action: str, rule: rules.Rule, entity_id: str) -> bool:
        """Tell whether the action applies to an entity that was only implied."""
        owner = action.partition(".")[0]
        if rule.domain == "lock" != owner and self._platform(entity_id) != owner:
            return False
        return targets.supports(self._hass, action, entity_id)

    def _platform(self, entity_id: str) -> str | None:
        entry = er.async_get(self._hass).async_get(entity_id)
        return entry.platform if entry else None

    def _by_domain(self, service: str, entities: list[str], data: Data) -> list[Effect]:
        """Follow `homeassistant.turn_on` and its like to each entity's own action."""
        effects = []
        for entity_id in entities:
            domain = entity_id.partition(".")[0]
            action = f"{domain}.{service}"
            rule = rules.rule_for(action)
            if rule is None or rule.domain != domain:
                if not self._hass.services.has_service(domain, service):
                    continue
                rule = rules.Rule(Kind.OPAQUE)
            effects += self._on_each(action, rule, [entity_id], data)
        return effects

    def _on_each(
        self, action: str, rule: rules.Rule, entities: list[str], data: Data
    ) -> list[Effect]:
        effects: list[Effect] = []
        for entity_id in entities:
            if action == "scene.turn_on" and (
                goals := internals.scene_states(self._hass, entity_id)
            ):
                effects += self._scene(goals, data, self._guards.always(entity_id))
                continue
            shown = targets.shown(self._hass, entity_id)
            effect = rules.effect_of(action, rule, entity_id, data, shown)
            effects += self._placed(effect, set())
        return effects

    def _placed(self, effect: Effect, seen: set[str]) -> list[Effect]:
        """Add what the home knows to an effect, and pass a group's to its members."""
        entity_id = effect.entity_id
        if effect.kind is Kind.READ:
            return [effect]
        if effect.kind is Kind.RELATIVE and self._reports.live(entity_id) is None:
            # A step from a doubtful value leads to a doubtful one.
            effect.want = None
        effect.guarded |= self._guards.always(entity_id)
        if not (members := targets.members(self._hass, entity_id)):
            return [effect]
        seen.add(entity_id)
        parts = [
            part
            for member in members
            if member not in seen
            for part in self._for_member(effect, member, seen)
        ]
        if effect.kind is Kind.SETTING and parts:
            return parts
        # A step or a press goes through the group, and is judged there.
        effect.guarded |= any(part.guarded for part in parts)
        return [effect]

    def _for_member(self, whole: Effect, member: str, seen: set[str]) -> list[Effect]:
        action, data = whole.call
        shown = targets.shown(self._hass, member)
        part = None
        if action == "scene.apply":
            (goal,) = internals.parse_scene(data["entities"])
            goal = State(member, goal.state, goal.attributes)
            part = rules.scene_effect(goal, shown, {})
        elif not shown or targets.supports(self._hass, action, member):
            rule = rules.rule_for(action) or rules.Rule(Kind.OPAQUE)
            fields = {key: value for key, value in data.items() if key != rule.field}
            part = rules.effect_of(action, rule, member, fields, shown)
        if part is None:
            return []
        part.guarded |= whole.guarded
        return self._placed(part, seen)

    def _scene(self, goals: list[State], data: Data, guarded: bool) -> list[Effect]:
        options = {key: data[key] for key in ("transition",) if key in data}
        own = {goal.entity_id for goal in goals}
        effects: list[Effect] = []
        for source, goal in self._scene_goals(goals):
            shown = targets.shown(self._hass, goal.entity_id)
            if (effect := rules.scene_effect(goal, shown, options)) is None:
                continue
            effect.guarded |= guarded or self._guards.always(source)
            # An entity's own entry counts for more than that of its group.
            effects += [
                part
                for part in self._placed(effect, set())
                if part.entity_id == source or part.entity_id not in own
            ]
        return effects

    def _scene_goals(self, goals: list[State]) -> Iterator[tuple[str, State]]:
        """Yield each goal with the entry it came from, opening old-style groups."""
        for goal in goals:
            if goal.domain != "group":
                yield goal.entity_id, goal
                continue
            for member in group.expand_entity_ids(self._hass, [goal.entity_id]):
                yield goal.entity_id, State(member, goal.state, goal.attributes)

    def _untargeted(self, action: str, rule: rules.Rule, data: Data) -> list[Effect]:
        if action == "scene.apply":
            return self._scene(internals.parse_scene(data["entities"]), data, False)
        if rule.want is None:
            return []
        # The shopping list takes no target, but is asked through its to-do entity.
        registry = er.async_get(self._hass)
        effects = [
            rules.effect_of(action, rule, entry.entity_id, data, {})
            for owner in self._hass.config_entries.async_entries("shopping_list")
            for entry in er.async_entries_for_config_entry(registry, owner.entry_id)
            if entry.domain == "todo"
        ]
        if not effects:
            raise LookupError(action)
        effects[0].call = Call(action, dict(data))
        return effects[:1]

    def _unknown(self, call: Call) -> list[Effect]:
        """Return one guarded effect, if an action outside the table calls for it.

        Nobody knows how to narrow such a call, so the effect holds all of it.
        """
        if targets.TARGET_KEYS.isdisjoint(call.data):
            return []
        named, implied = targets.resolve(self._hass, call.data, rules.ANY_DOMAIN)
        owner = call.action.lower().partition(".")[0]
        named += [
            one
            for one in implied
            if owner in (one.partition(".")[0], self._platform(one))
        ]
        for entity_id in named:
            if self._guards.sometimes(entity_id):
                return [Effect(entity_id, Kind.OPAQUE, call, guarded=True)]
        return []

    @staticmethod
    def _once_each(effects: list[Effect]) -> list[Effect]:
        """Keep one effect for an entity that was reached in several ways."""
        kept: dict[str, Effect] = {}
        for effect in effects:
            first = kept.setdefault(effect.subject, effect)
            first.guarded |= effect.guarded
        return list(kept.values())
