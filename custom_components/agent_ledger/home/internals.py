"""Every use of Home Assistant's internals. Each one has a contract test."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from datetime import timedelta
import sys
from typing import Any

from homeassistant.components import conversation
from homeassistant.components.conversation import chat_log as chat_logs
from homeassistant.components.homeassistant import scene
from homeassistant.core import CoreState, HomeAssistant, State
from homeassistant.helpers import (
    chat_session,
    entity_registry as er,
    restore_state,
    target,
)
from homeassistant.helpers.entity import Entity
from homeassistant.helpers.entity_component import DATA_INSTANCES
from homeassistant.helpers.http import current_request
from homeassistant.helpers.restore_state import RestoreEntity, StoredState
from homeassistant.helpers.script import script_stack_cv
from homeassistant.util import dt as dt_util
from homeassistant.util.hass_dict import HassKey

DUMP_INTERVAL = restore_state.STATE_DUMP_INTERVAL

_LAST_SEEN: HassKey[float | None] = HassKey("agent_ledger.last_seen_alive")
_DEVELOPER_TOOLS = "websocket_api.websocket_api script-"
_MCP_PATHS = ("/api/mcp", "/mcp_server/")


def _entity(hass: HomeAssistant, entity_id: str) -> Any:
    component = hass.data.get(DATA_INSTANCES, {}).get(entity_id.partition(".")[0])
    return component.get_entity(entity_id) if component else None


def own_attributes(hass: HomeAssistant, entity_id: str) -> Mapping[str, Any]:
    """Return the members of a group, which its state omits while it is unavailable."""
    entity = _entity(hass, entity_id)
    # Other entities may fail to work out their attributes while unavailable.
    if entity is None or not type(entity).__module__.startswith(
        "homeassistant.components.group."
    ):
        return {}
    return entity.extra_state_attributes or {}


def required_features(hass: HomeAssistant, action: str) -> Iterable[int] | None:
    """Return the sets of features of which an entity needs one for this action."""
    domain, _, name = action.partition(".")
    service = hass.services.async_services_internal().get(domain, {}).get(name)
    keywords = getattr(service.job.target, "keywords", {}) if service else {}
    return keywords.get("required_features")


def excluded_entities(hass: HomeAssistant, block: Mapping[str, Any]) -> set[str]:
    """Return what a target's `exclude` block takes away. 2026.10 has no such block."""
    extract = getattr(target, "async_extract_excluded_entity_ids", None)
    selection = target.TargetSelection({"exclude": block})
    return extract(hass, selection) if extract else set()


# Restored states.


def restoring_entities(hass: HomeAssistant) -> Mapping[str, RestoreEntity]:
    """Return a live view of the entities that are able to restore their state."""
    return restore_state.async_get(hass).entities


def stored_state(hass: HomeAssistant, entity_id: str) -> StoredState | None:
    """Return what the entity had to restore from when it was loaded."""
    data: Any = restore_state.async_get(hass)
    # 2026.10 has only the cache.
    find = getattr(data, "async_get_stored_state", None) or data.last_states.get
    stored: StoredState | None = find(entity_id)
    return stored


def has_reported(entity: Entity, state: State) -> bool:
    """Tell whether a state that equals the stored one is known to be a report."""
    if entity.platform and entity.platform.platform_name == "mqtt":
        # These restore only if they are optimistic, which shows, or if they expire.
        return not getattr(entity, "_expire_after", None)
    # Writing the same state again proves contact only if the entity really polls.
    return (
        entity.should_poll
        and (hasattr(entity, "async_update") or hasattr(entity, "update"))
        and state.last_reported_timestamp - state.last_updated_timestamp > 1
    )


def last_seen_alive(hass: HomeAssistant) -> float | None:
    """Return when the previous boot last saved its states."""
    if _LAST_SEEN not in hass.data:
        data: Any = restore_state.async_get(hass)
        caches = (
            [data.last_states]
            if hasattr(data, "last_states")
            else [data.last_states_by_entity_id, data.last_states_by_entity_registry_id]
        )
        times = [s.last_seen.timestamp() for cache in caches for s in cache.values()]
        if hass.state is CoreState.running and (states := hass.states.async_all()):
            # Entities that were unloaded in this boot are in the cache too.
            booted = min(state.last_changed_timestamp for state in states)
            times = [time for time in times if time <= booted]
        hass.data[_LAST_SEEN] = max(times, default=None)
    return hass.data[_LAST_SEEN]


# Helpers.


def resets_at_start(hass: HomeAssistant, entity_id: str) -> bool:
    """Tell whether the user gave a helper a value to take at every start."""
    entity = _entity(hass, entity_id)
    if entity_id.startswith("automation."):
        return getattr(entity, "_initial_state", None) is not None
    if entity_id.startswith("input_number."):
        return getattr(entity, "_initial_value", None) is not None
    # Text and select helpers do not keep their config, so theirs goes unnoticed.
    config = getattr(entity, "_config", {})
    if entity_id.startswith("counter."):
        return not config.get("restore", True)
    return config.get("initial") is not None


def set_counter(hass: HomeAssistant, entity_id: str, value: int) -> None:
    """Set a counter. Its action refuses values that counting can reach."""
    counter = _entity(hass, entity_id)
    counter._state = counter.compute_next_state(value)  # noqa: SLF001
    counter.async_write_ha_state()


def set_timer(
    hass: HomeAssistant, entity_id: str, duration: timedelta, left: timedelta, run: bool
) -> None:
    """Resume a timer as it restores itself. No action sets only the time left."""
    timer = _entity(hass, entity_id)
    timer.async_pause()
    timer._state = "paused"  # noqa: SLF001
    timer._running_duration = duration  # noqa: SLF001
    timer._remaining = left  # noqa: SLF001
    if not run:
        timer.async_write_ha_state()
    elif left > timedelta(0):
        timer.async_start()
    else:
        # The event tells when it was due.
        timer._end = dt_util.utcnow().replace(microsecond=0) + left  # noqa: SLF001
        timer.async_finish()


# Scenes.


def scene_states(
    hass: HomeAssistant, entity_id: str, *, created: bool = False
) -> list[State] | None:
    """Return what one of Home Assistant's own scenes holds.

    With `created`, only if it was made by `scene.create`.
    """
    entity = _entity(hass, entity_id)
    if not isinstance(entity, scene.HomeAssistantScene):
        return None
    if created and not entity.from_service:
        return None
    return list(entity.scene_config.states.values())


def parse_scene(entities: Any) -> list[State]:
    """Return the states that the `entities` of `scene.apply` stand for."""
    return list(scene.STATES_SCHEMA(entities).values())


# Scripts and automations.


def script_entity_id(hass: HomeAssistant, key: str) -> str | None:
    """Return the entity behind the action `script.<key>`, which may be renamed."""
    return er.async_get(hass).async_get_entity_id("script", "script", key)


def script_config(hass: HomeAssistant, entity_id: str) -> dict[str, Any] | None:
    """Return a working script's raw config, blueprint expanded. Do not change it."""
    entity: Any = _entity(hass, entity_id) if entity_id.startswith("script.") else None
    # A broken script has a config too, but nothing to run.
    return entity.raw_config if hasattr(entity, "script") else None


def mark_triggered(hass: HomeAssistant, entity_id: str) -> None:
    """Set a script's `last_triggered`, by which scripts throttle themselves."""
    entity = _entity(hass, entity_id)
    if script := getattr(entity, "script", None):
        script.last_triggered = dt_util.utcnow()
        entity.async_write_ha_state()


def run_mode(hass: HomeAssistant, entity_id: str) -> tuple[str, int, str] | None:
    """Return the `mode`, `max` and `max_exceeded` of an automation or a script.

    The last is as Home Assistant keeps it: a log level or SILENT, in upper case.
    """
    entity = _entity(hass, entity_id)
    name = "action_script" if entity_id.startswith("automation.") else "script"
    if (script := getattr(entity, name, None)) is None:
        return None
    return script.script_mode, script.max_runs, script._max_exceeded  # noqa: SLF001


def written_configs(hass: HomeAssistant) -> dict[str, tuple[Any, Any]]:
    """Return each working automation's and script's raw config. Do not change them.

    With it comes what the user wrote, which differs where a blueprint was expanded.
    """
    configs = {}
    for domain, runner in (("automation", "action_script"), ("script", "script")):
        for entity_id in hass.states.async_entity_ids(domain):
            entity = _entity(hass, entity_id)
            if hasattr(entity, runner) and entity.raw_config:
                # 2026.10 has only the private name.
                names = ("raw_blueprint_inputs", "_blueprint_inputs")
                inputs = next(getattr(entity, n) for n in names if hasattr(entity, n))
                configs[entity_id] = (entity.raw_config, inputs or entity.raw_config)
    return configs


async def expand_blueprint(
    hass: HomeAssistant, domain: str, instance: dict[str, Any]
) -> dict[str, Any]:
    """Return the automation or script that a blueprint makes of these inputs."""
    # Not imported: it is loaded wherever there is such an entity.
    helpers = sys.modules[f"homeassistant.components.{domain}.helpers"]
    inputs = await helpers.async_get_blueprints(hass).async_inputs_from_config(instance)
    return dict(inputs.async_substitute())


def source_file(value: Any) -> str | None:
    """Return the YAML file that a text, list or mapping was loaded from."""
    return getattr(value, "__config_file__", None)


# Who is calling.


def inside_script() -> bool:
    """Tell whether this task runs in a script or automation, or was started by one."""
    # The stack is emptied when its script ends, so an empty one counts too.
    if (stack := script_stack_cv.get()) is None:
        return False
    return not (len(stack) == 1 and stack[0].startswith(_DEVELOPER_TOOLS))


def inside_model_turn() -> bool:
    """Tell whether this task serves a conversation, an AI task or an MCP client."""
    if chat_session.current_session.get() is not None:
        return True
    if chat_log() is not None:
        return True
    request = current_request.get()
    return request is not None and request.path.startswith(_MCP_PATHS)


# Conversations.


def chat_log() -> chat_logs.ChatLog | None:
    """Return the chat log that this task works on."""
    return chat_logs.current_chat_log.get()


def follow_chat_logs(
    hass: HomeAssistant, changed: Callable[..., None]
) -> Callable[[], None]:
    """Call `changed(conversation_id, deleted=...)` when a log announces a change."""
    return chat_logs.async_subscribe_chat_logs(
        hass, lambda id_, event, _: changed(id_, deleted=event == "deleted")
    )


def answer_in(content: str) -> str | None:
    """Return a turn's last words, unless 2026.12 put them there because it failed."""
    failed = content.startswith("Error: ") or content == "(no response)"
    return None if failed else content


async def sentence_triggers_matching(hass: HomeAssistant, user_input: Any) -> int:
    """Count the sentence triggers that Assist fires for a `ConversationInput`."""
    agent: Any = conversation.async_get_agent(hass)
    result = await agent.async_recognize_sentence_trigger(user_input)
    return len(result.matched_triggers) if result else 0


async def compile_sentence_triggers(hass: HomeAssistant) -> None:
    """Have changed triggers parsed in a thread, and not at the next sentence."""
    agent: Any = conversation.async_get_agent(hass)
    triggers = agent._trigger_intents_config.get("intents", {})  # noqa: SLF001
    twin, seen = copy(agent), dict(triggers)
    twin._trigger_intents_config = {"intents": seen}  # noqa: SLF001

    def compile_all() -> Any:
        twin._rebuild_trigger_intents()  # noqa: SLF001
        compiled = twin._trigger_intents  # noqa: SLF001
        # Matching works out what it needs of each template at its first use.
        for intent in compiled.intents.values():
            for sentence in intent.data[0].sentences:
                sentence.get_required_clauses({})
        return compiled

    if agent._trigger_intents is None:  # noqa: SLF001
        compiled = await hass.async_add_executor_job(compile_all)
        # No two triggers ever have the same name.
        if triggers.keys() == seen.keys():
            agent._trigger_intents = compiled  # noqa: SLF001
