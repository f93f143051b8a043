"""The command table: one rule for each action. An action that it lacks is opaque.

Only what is safe at any hour is `rest`. Closing a blind or disabling an automation is
not: those are clean-ups only where they undo what the run itself did.
"""

from dataclasses import replace
from functools import partial

from homeassistant.helpers import config_validation as cv

from ..model.commands import Kind
from . import lights, lookups, wants
from .codes import LOCK_ACTIONS
from .evidence import POSITION_STEP
from .rule import (
    ANY_DOMAIN,
    MESSAGE,
    OPAQUE,
    READ,
    Data,
    Rule,
    each,
    lookup,
    relative,
    rest,
    setting,
)
from .states import Shown
from .wants import always, both, echo, given, near, state, state_not

# A toggle is opaque until the state tells which way it goes.
toggle = partial(Rule, Kind.OPAQUE, becomes=wants.toggle())

# A setting that no state shows.
BLIND = setting()
# Home Assistant's next start is the evidence.
ENDS_PROCESS = lookup()

_ON = state("on")
_ON_OFF = {"turn_on": setting(_ON), "turn_off": rest(state("off")), "toggle": toggle()}
_SELECT = {
    "select_option": setting(echo("option", "state")),
    "select_first": setting(wants.option_at(0)),
    "select_last": setting(wants.option_at(-1)),
    "select_next": relative(wants.option_step(1)),
    "select_previous": relative(wants.option_step(-1)),
}
_COUNT = {
    "increment": relative(wants.count(1)),
    "decrement": relative(wants.count(-1)),
    "set_value": setting(near("value", "state", 0)),
}
_TEXT = {"set_value": setting(echo("value", "state"))}
_HUMIDITY = setting(near("humidity", "humidity", 1, "target_humidity_step"))
_HALTED = rest(state_not(*wants.MOVING))
_SILENT = rest(state_not("playing", "buffering"))
_PLAYER_OFF = ("off", "standby")
_HOMING = rest(state("docked", "returning"))
_STANDING = rest(state("paused", "idle", "docked"))


def _is_window(data: Data, shown: Shown) -> bool:
    return shown.get("device_class") == "window" and int(data.get("position", 0)) == 0


def _is_relay(data: Data, shown: Shown) -> bool:
    return shown.get("device_class") != "outlet"


def _mode(field: str) -> Rule:
    return setting(echo(field, "state"), rest=wants.field_is(field, "off"))


def _set_point(mode: str) -> Rule:
    # A heater that is off may show no set point.
    off = rest(state("off"))
    return setting(
        both(wants.temperatures, given(**{mode: echo(mode, "state")})),
        becomes=lambda data, shown: off if data.get(mode) == "off" else None,
    )


def _echoes(*fields: str) -> dict[str, Rule]:
    return {f"set_{field}": setting(echo(field)) for field in fields}


# Actions on entities of their own domain.
_ENTITY_ACTIONS: dict[str, dict[str, Rule]] = {
    "ai_task": {**each(READ, "generate_data evaluate"), "generate_image": OPAQUE},
    "alarm_control_panel": {
        **{
            f"alarm_arm_{mode}": setting(state(f"armed_{mode}", "arming"))
            for mode in ("away", "home", "night", "vacation", "custom_bypass")
        },
        "alarm_disarm": setting(state("disarmed", "disarming"), guarded=True),
        "alarm_trigger": setting(state("triggered", "pending"), guarded=True),
    },
    "assist_satellite": {
        **each(MESSAGE, "announce start_conversation"),
        # The run needs the answer, so it cannot just go on.
        "ask_question": OPAQUE,
    },
    "automation": {**_ON_OFF, "turn_off": setting(state("off")), "trigger": OPAQUE},
    "button": {"press": OPAQUE},
    "calendar": {"create_event": lookup(lookups.event), "get_events": READ},
    "camera": {
        **each(BLIND, "turn_on turn_off"),
        "enable_motion_detection": setting(
            always({"motion_detection": ["flag", True]})
        ),
        "disable_motion_detection": setting(
            always({"motion_detection": ["flag", False]})
        ),
        "snapshot": READ,
        "record": OPAQUE,
        "play_stream": MESSAGE,
    },
    "climate": {
        **_ON_OFF,
        **_echoes("preset_mode", "fan_mode", "swing_mode", "swing_horizontal_mode"),
        "turn_on": setting(state_not("off")),
        "set_hvac_mode": _mode("hvac_mode"),
        "set_temperature": _set_point("hvac_mode"),
        "set_humidity": _HUMIDITY,
    },
    "counter": {**_COUNT, "reset": setting(wants.initial_count)},
    "cover": {
        "open_cover": setting(wants.travel(100)),
        "close_cover": setting(wants.travel(0), rest=_is_window),
        "set_cover_position": setting(wants.travel(), rest=_is_window),
        "stop_cover": _HALTED,
        "toggle": toggle(becomes=wants.toggle_travel("cover")),
        "open_cover_tilt": setting(wants.tilt(100)),
        "close_cover_tilt": setting(wants.tilt(0)),
        "set_cover_tilt_position": setting(
            near("tilt_position", "current_tilt_position", POSITION_STEP)
        ),
        "stop_cover_tilt": rest(),
        "toggle_cover_tilt": toggle(becomes=wants.toggle_tilt),
    },
    "date": {"set_value": setting(echo("date", "state", lambda v: str(cv.date(v))))},
    "datetime": {"set_value": setting(echo("datetime", "state", wants.utc_text))},
    "fan": {
        **_ON_OFF,
        **_echoes("preset_mode", "direction"),
        "turn_on": setting(
            both(
                _ON, given(percentage=wants.fan_speed, preset_mode=echo("preset_mode"))
            ),
            rest=wants.is_zero("percentage"),
        ),
        "set_percentage": setting(wants.fan_speed, rest=wants.is_zero("percentage")),
        "oscillate": setting(echo("oscillating", parse=cv.boolean)),
        "increase_speed": relative(wants.fan_step(1)),
        "decrease_speed": relative(wants.fan_step(-1)),
    },
    "humidifier": {**_ON_OFF, **_echoes("mode"), "set_humidity": _HUMIDITY},
    "image": {"snapshot": READ},
    "image_processing": {"scan": READ},
    "input_boolean": _ON_OFF,
    "input_button": {"press": OPAQUE},
    "input_datetime": {"set_datetime": setting(wants.helper_moment)},
    "input_number": _COUNT,
    "input_select": {**_SELECT, "set_options": setting(wants.options)},
    "input_text": _TEXT,
    "lawn_mower": {
        "start_mowing": setting(state("mowing")),
        "dock": _HOMING,
        **each(_STANDING, "pause stop"),
    },
    "light": {
        **_ON_OFF,
        "turn_on": setting(lights.lit, becomes=lights.turn_on),
        "toggle": toggle(becomes=lights.toggle),
    },
    "lock": {
        "lock": rest(state("locked", "locking")),
        "unlock": setting(
            state("unlocked", "unlocking", "open", "opening"), guarded=True
        ),
        "open": setting(state("open", "opening"), guarded=True, pulse=True),
    },
    "media_player": {
        "turn_on": setting(state_not(*_PLAYER_OFF)),
        "turn_off": rest(state(*_PLAYER_OFF)),
        "toggle": toggle(becomes=wants.toggle(_PLAYER_OFF)),
        "media_play": setting(state("playing", "buffering")),
        **each(_SILENT, "media_pause media_stop"),
        "media_play_pause": toggle(becomes=wants.play_pause),
        "volume_set": setting(near("volume_level", "volume_level", 0.02)),
        "volume_up": relative(wants.volume_step(1)),
        "volume_down": relative(wants.volume_step(-1)),
        "volume_mute": setting(echo("is_volume_muted", parse=cv.boolean)),
        "select_source": setting(echo("source")),
        "select_sound_mode": setting(echo("sound_mode")),
        "shuffle_set": setting(echo("shuffle", parse=cv.boolean)),
        "repeat_set": setting(echo("repeat")),
        "join": setting(wants.joined),
        **each(BLIND, "unjoin media_seek clear_playlist"),
        # Often a chime or speech, which must not sound twice.
        "play_media": MESSAGE,
        **each(OPAQUE, "media_next_track media_previous_track"),
        **each(READ, "browse_media search_media"),
    },
    "notify": {"send_message": MESSAGE},
    "number": {"set_value": setting(near("value", "state", 0, "step"))},
    "remote": {
        **_ON_OFF,
        "turn_on": setting(
            both(_ON, given(activity=echo("activity", "current_activity")))
        ),
        **each(OPAQUE, "send_command learn_command delete_command"),
    },
    # Home Assistant's own scenes are taken apart first. Any other may do anything.
    "scene": {"turn_on": OPAQUE},
    "schedule": {"get_schedule": READ},
    "select": _SELECT,
    # A siren stops by itself.
    "siren": {**_ON_OFF, "turn_on": setting(_ON, pulse=True)},
    "switch": {**_ON_OFF, "turn_on": setting(_ON, pulse=_is_relay)},
    "text": _TEXT,
    "time": {"set_value": setting(echo("time", "state", lambda v: str(cv.time(v))))},
    "timer": {
        "start": setting(
            always({"state": ["in", "active"], "finishes_at": ["changed"]})
        ),
        "change": relative(wants.timer_change),
        "pause": rest(state("paused", "idle")),
        "cancel": rest(state("idle")),
        # Not a rest: its event sets automations off.
        "finish": setting(state("idle")),
    },
    "timer_list": {
        **each(OPAQUE, "create_timer add_time subtract_time finish_timer"),
        **each(OPAQUE, "pause_timer unpause_timer cancel_timer remove_timer"),
        "get_timers": READ,
    },
    "todo": {
        "add_item": lookup(lookups.items("item")),
        "update_item": lookup(lookups.updated_item),
        "remove_item": lookup(lookups.items("item", sign=-1)),
        "remove_completed_items": lookup(lookups.items(None, "completed", -1)),
        "get_items": READ,
    },
    "update": {
        # An update that failed rolls back; sending it again could loop for ever.
        "install": setting(wants.installed, pulse=True),
        "skip": setting(always({"skipped_version": ["flag", True]})),
        "clear_skipped": setting(always({"skipped_version": ["flag", False]})),
    },
    "vacuum": {
        "start": setting(state("cleaning")),
        "return_to_base": _HOMING,
        **each(_STANDING, "pause stop"),
        **_echoes("fan_speed"),
        "locate": MESSAGE,
        **each(OPAQUE, "clean_spot clean_area send_command"),
    },
    "valve": {
        "open_valve": setting(wants.travel(100)),
        "close_valve": rest(wants.travel(0)),
        "set_valve_position": setting(wants.travel(), rest=wants.is_zero("position")),
        "stop_valve": _HALTED,
        "toggle": toggle(becomes=wants.toggle_travel("valve")),
    },
    "water_heater": {
        "turn_on": setting(state_not("off")),
        "turn_off": rest(state("off")),
        "set_operation_mode": _mode("operation_mode"),
        "set_temperature": _set_point("operation_mode"),
        "set_away_mode": setting(
            echo("away_mode", parse=lambda v: "on" if cv.boolean(v) else "off")
        ),
    },
    "weather": {"get_forecasts": READ},
}


_RELOADED = (
    "automation conversation group input_boolean input_button input_datetime "
    "input_number input_select input_text scene schedule script timer"
)
_SPEECH = Rule(Kind.MESSAGE, domain="media_player")

# Actions with no target, or with one in another domain. READ is for all that can
# safely be called again, MESSAGE for all that a run can do without.
_OTHER_ACTIONS: dict[str, dict[str, Rule]] = {
    "ai_task": {"clear_images": READ},
    "conversation": {"process": OPAQUE},
    "device_tracker": {"see": MESSAGE},
    "hassio": each(ENDS_PROCESS, "host_reboot host_shutdown"),
    "homeassistant": {
        **each(Rule(Kind.SETTING, domain=ANY_DOMAIN), "turn_on turn_off toggle"),
        **each(ENDS_PROCESS, "restart stop"),
        "update_entity": Rule(Kind.READ, domain=ANY_DOMAIN),
        **each(READ, "check_config save_persistent_states set_location"),
        **each(READ, "reload_all reload_core_config reload_custom_templates"),
        # The entry may be this integration's own, and calling again would loop.
        "reload_config_entry": MESSAGE,
    },
    "logbook": {"log": MESSAGE},
    "persistent_notification": {
        "create": MESSAGE,
        **each(READ, "dismiss dismiss_all"),
    },
    "scene": {"apply": BLIND, "create": READ, "delete": MESSAGE},
    "shopping_list": {
        "add_item": lookup(lookups.items("name")),
        "remove_item": lookup(lookups.items("name", sign=-1)),
        "complete_item": lookup(lookups.items("name", "completed")),
        "incomplete_item": lookup(lookups.items("name", "needs_action")),
        "complete_all": lookup(lookups.items(None, "completed")),
        "incomplete_all": lookup(lookups.items(None, "needs_action")),
        "clear_completed_items": lookup(lookups.items(None, "completed", -1)),
        "sort": READ,
    },
    "system_log": {"write": MESSAGE, "clear": READ},
    "tts": {
        "speak": replace(_SPEECH, field="media_player_entity_id"),
        "clear_cache": READ,
    },
}

TABLE: dict[str, Rule] = {
    **{f"{domain}.reload": READ for domain in _RELOADED.split()},
    **{
        f"{domain}.{service}": replace(rule, domain=acts_on(domain) or rule.domain)
        for actions, acts_on in (
            (_ENTITY_ACTIONS, str),
            (LOCK_ACTIONS, lambda _: "lock"),
            (_OTHER_ACTIONS, lambda _: ""),
        )
        for domain, rules in actions.items()
        for service, rule in rules.items()
    },
}


def rule_for(action: str) -> Rule | None:
    """Return the rule for an action, or None if the table lacks it."""
    if (rule := TABLE.get(action)) is not None:
        return rule
    # These are named after the user's phones and speech engines.
    if action.startswith("notify."):
        return MESSAGE
    return _SPEECH if action.startswith("tts.") else None


def ends_process(action: str) -> bool:
    """Tell whether the action stops Home Assistant itself."""
    return TABLE.get(action) == ENDS_PROCESS
