from pathlib import Path

from homeassistant import components
from homeassistant.const import Platform
from homeassistant.core import State
from hypothesis import given, settings, strategies as st
import pytest
import yaml

from custom_components.agent_ledger import rules
from custom_components.agent_ledger.model import codec
from custom_components.agent_ledger.model.commands import Effect, Kind, Verdict
from custom_components.agent_ledger.rules.table import TABLE

REACHED, NOT_REACHED, UNKNOWN = Verdict
HELPERS = """automation counter homeassistant input_boolean input_button input_datetime
input_number input_select input_text logbook persistent_notification schedule
shopping_list system_log timer""".split()  # noqa: SIM905
# Described, but not registered.
LEFTOVERS = {
    "vacuum.start_pause",
    "vacuum.toggle",
    "vacuum.turn_off",
    "vacuum.turn_on",
    "weather.get_forecast",
}


def actions_of(domain):
    path = Path(components.__file__).parent / domain / "services.yaml"
    described = yaml.safe_load(path.read_text()) if path.exists() else None
    return {f"{domain}.{name}" for name in described or () if name[0] != "."}


def state(action, shown):
    value, attributes = shown if isinstance(shown, tuple) else (shown, {})
    return State(f"{rules.rule_for(action).domain}.x", value, attributes)


def effect(action, data=None, shown="unavailable"):
    before = state(action, shown)
    made = rules.effect_of(
        action,
        rules.rule_for(action),
        before.entity_id,
        data or {},
        rules.shown_by(before),
    )
    return Effect.from_stored(codec.loads(codec.dumps(made.as_stored())))


def test_every_core_action_is_classified():
    actions = set().union(*map(actions_of, [*Platform, *HELPERS])) - LEFTOVERS
    assert len(actions) > 200
    assert [action for action in actions if rules.rule_for(action) is None] == []


@pytest.mark.parametrize("domain", ["hassio", "matter", "schlage", "zha", "zwave_js"])
def test_rules_of_other_integrations_name_real_actions(domain):
    ours = {action for action in TABLE if action.startswith(f"{domain}.")}
    assert ours
    assert ours <= actions_of(domain)


def test_actions_named_by_the_user_are_messages():
    assert rules.rule_for("notify.mobile_app_phone").kind is Kind.MESSAGE
    assert rules.rule_for("tts.cloud_say").kind is Kind.MESSAGE
    assert rules.rule_for("rest_command.feed") is None


def test_only_stopping_home_assistant_ends_the_process():
    assert set(filter(rules.ends_process, [*TABLE, "shell_command.reboot"])) == {
        "hassio.host_reboot",
        "hassio.host_shutdown",
        "homeassistant.restart",
        "homeassistant.stop",
    }


WINDOW = ("open", {"device_class": "window"})


@pytest.mark.parametrize(
    ("action", "data", "shown", "classes"),
    [
        ("light.turn_on", {"brightness": "0"}, "on", "setting rest"),
        ("light.turn_on", {"brightness_pct": 0}, "on", "setting rest"),
        ("light.turn_on", {"brightness_step": 5}, "on", "relative"),
        ("light.turn_on", {"flash": "long"}, "on", "message"),
        ("light.turn_on", {"brightness": "bright"}, "on", "opaque"),
        ("light.toggle", {"brightness": 9}, "on", "setting rest"),
        ("light.toggle", {}, "unavailable", "opaque"),
        ("switch.toggle", {}, "unknown", "opaque"),
        ("switch.toggle", {}, "off", "setting pulse"),
        ("switch.turn_on", {}, ("off", {"device_class": "outlet"}), "setting"),
        ("climate.set_hvac_mode", {"hvac_mode": "off"}, "heat", "setting rest"),
        ("climate.set_hvac_mode", {"hvac_mode": "heat"}, "off", "setting"),
        ("climate.set_temperature", {"hvac_mode": "off"}, "heat", "setting rest"),
        ("valve.set_valve_position", {"position": "0"}, "open", "setting rest"),
        ("valve.set_valve_position", {"position": 1}, "open", "setting"),
        ("valve.close_valve", {}, "unavailable", "setting rest"),
        ("valve.toggle", {}, ("open", {"current_position": 40}), "opaque"),
        ("valve.toggle", {}, ("opening", {"supported_features": 8}), "setting rest"),
        ("fan.set_percentage", {"percentage": 0}, "on", "setting rest"),
        ("fan.turn_on", {"percentage": 0}, "on", "setting rest"),
        ("fan.turn_on", {}, "off", "setting"),
        ("water_heater.turn_off", {}, "eco", "setting rest"),
        ("cover.close_cover", {}, "open", "setting"),
        ("cover.close_cover", {}, WINDOW, "setting rest"),
        ("cover.set_cover_position", {"position": 5}, WINDOW, "setting"),
        ("automation.turn_off", {}, "on", "setting"),
        ("automation.toggle", {}, "on", "setting"),
        ("lock.lock", {}, "unlocked", "setting rest"),
        ("lock.unlock", {}, "locked", "setting guarded"),
        ("lock.open", {}, "locked", "setting guarded pulse"),
        ("alarm_control_panel.alarm_arm_away", {}, "disarmed", "setting"),
        ("alarm_control_panel.alarm_disarm", {}, "armed_away", "setting guarded"),
        ("zha.set_lock_user_code", {"code_slot": 3}, "locked", "setting guarded"),
        ("zha.clear_lock_user_code", {"code_slot": 3}, "locked", "setting rest"),
    ],
)
def test_kind_and_classes(action, data, shown, classes):
    made = effect(action, data, shown)
    found = [name for name in ("rest", "guarded", "pulse") if getattr(made, name)]
    assert " ".join([made.kind, *found]) == classes


def test_a_code_is_cleared_in_the_slot_where_it_was_set():
    grant = effect(
        "zwave_js.set_lock_usercode", {"code_slot": "03", "usercode": "4711"}
    )
    clear = effect("zwave_js.clear_lock_usercode", {"code_slot": 3})
    other = effect("zwave_js.clear_lock_usercode", {"code_slot": 4})
    assert grant.subject == clear.subject != other.subject
    assert "4711" not in repr((grant.want, grant.before, grant.facet))
    assert not rules.observable(clear)
    assert rules.judge(clear, State("lock.x", "locked")) is UNKNOWN


def at(value, position):
    return value, {"current_position": position}


def lit(brightness):
    return "on", {"brightness": brightness}


def warm(temperature):
    return "heat", {"temperature": temperature, "target_temp_step": 0.5}


def spinning(percentage):
    return "on", {"percentage": percentage, "percentage_step": 100 / 3}


def loud(level):
    return "on", {"volume_level": level}


COUNTER = ("4", {"step": 1, "maximum": 9})
HALF = {"position": 50}


@pytest.mark.parametrize(
    ("action", "data", "before", "after", "verdict"),
    [
        ("lock.lock", {}, "unlocked", "locking", REACHED),
        ("lock.lock", {}, "unlocked", "jammed", NOT_REACHED),
        ("lock.lock", {}, "unlocked", "unavailable", UNKNOWN),
        ("valve.close_valve", {}, "open", "closing", REACHED),
        ("valve.close_valve", {}, "open", "opening", NOT_REACHED),
        ("valve.close_valve", {}, at("open", 50), at("open", 1), NOT_REACHED),
        ("cover.open_cover", {}, at("open", 30), at("open", 30), NOT_REACHED),
        ("cover.open_cover", {}, at("open", 30), at("open", 98), REACHED),
        ("cover.set_cover_position", HALF, "closed", at("opening", 9), REACHED),
        ("cover.set_cover_position", HALF, "closed", at("opening", 70), NOT_REACHED),
        ("cover.set_cover_position", HALF, "closed", at("open", 49), REACHED),
        ("cover.set_cover_position", HALF, "closed", "open", UNKNOWN),
        ("light.turn_on", {"brightness": 100}, "off", lit(99), REACHED),
        ("light.turn_on", {"brightness": 100}, lit(90), lit(90), NOT_REACHED),
        ("light.turn_on", {"brightness": 100}, "off", lit("?"), UNKNOWN),
        ("light.turn_on", {"profile": "relax"}, "off", "on", UNKNOWN),
        ("light.turn_on", {"profile": "relax"}, "off", "off", NOT_REACHED),
        ("climate.set_temperature", {"temperature": 20.4}, warm(18), warm(20), REACHED),
        (
            "climate.set_temperature",
            {"temperature": 20.5},
            warm(20),
            warm(20),
            NOT_REACHED,
        ),
        ("fan.set_percentage", {"percentage": 40}, spinning(33), spinning(66), REACHED),
        (
            "fan.set_percentage",
            {"percentage": 40},
            spinning(33),
            spinning(33),
            NOT_REACHED,
        ),
        ("counter.increment", {}, COUNTER, "5", REACHED),
        ("counter.increment", {}, COUNTER, "4", NOT_REACHED),
        ("counter.increment", {}, COUNTER, "6", UNKNOWN),
        ("counter.increment", {}, ("9", COUNTER[1]), "9", REACHED),
        ("counter.increment", {}, "unavailable", "5", UNKNOWN),
        ("light.turn_on", {"brightness_step": 1}, lit(90), lit(90), NOT_REACHED),
        ("light.turn_on", {"brightness_step": 9}, lit(90), lit(10), UNKNOWN),
        ("light.turn_on", {"brightness_step": -99}, lit(90), "off", REACHED),
        ("media_player.volume_up", {}, loud(0.5), loud(0.52), REACHED),
        ("media_player.volume_up", {}, loud(0.5), loud(0.5), NOT_REACHED),
        ("media_player.volume_up", {}, loud(0.5), loud(0.9), UNKNOWN),
        ("media_player.volume_up", {}, loud(0.5), loud(0.4), UNKNOWN),
        ("media_player.volume_up", {}, loud(1), loud(1), REACHED),
        ("camera.turn_on", {}, "idle", "idle", UNKNOWN),
        ("todo.add_item", {"item": "Milk"}, "0", "1", UNKNOWN),
    ],
)
def test_verdict(action, data, before, after, verdict):
    made = effect(action, data, before)
    assert rules.judge(made, state(action, after)) is verdict
    assert rules.judge(made, None) is UNKNOWN


@pytest.mark.parametrize(
    ("first", "shown", "action", "data", "expected"),
    [
        ("switch.turn_off", "on", "switch.turn_on", {}, True),
        ("switch.turn_off", "off", "switch.turn_on", {}, False),
        ("switch.turn_off", "unavailable", "switch.turn_on", {}, False),
        (
            "climate.turn_off",
            warm(18),
            "climate.set_temperature",
            {"temperature": 18},
            True,
        ),
        (
            "climate.turn_off",
            warm(18),
            "climate.set_temperature",
            {"temperature": 19},
            False,
        ),
        ("cover.open_cover", "closed", "cover.close_cover", {}, True),
        ("light.turn_off", lit(9), "light.turn_on", {"brightness": 200}, False),
        ("light.turn_off", lit(9), "light.turn_on", {"profile": "read"}, False),
        ("timer.cancel", ("active", {"finishes_at": "x"}), "timer.start", {}, False),
    ],
)
def test_restores_only_what_was_there(first, shown, action, data, expected):
    earlier = effect(first, {}, shown).before
    assert rules.restores(effect(action, data), earlier) is expected


@pytest.mark.parametrize(
    ("entity_id", "value", "rest", "moving"),
    [
        ("valve.x", "closed", True, False),
        ("valve.x", "closing", True, True),
        ("valve.x", "opening", False, True),
        ("valve.x", "unavailable", None, False),
        ("climate.x", "heat", False, False),
        ("lock.x", "jammed", False, False),
        ("number.x", "0", None, False),
        ("sensor.x", "opening", None, False),
    ],
)
def test_rest_and_transition(entity_id, value, rest, moving):
    assert rules.at_rest(State(entity_id, value)) is rest
    assert rules.transitional(State(entity_id, value)) is moving


class Anything(dict):
    """Has one value under every key."""

    def __missing__(self, key):
        return self["value"]

    def __contains__(self, key):
        return True

    def get(self, key, default=None):
        return self[key]


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(JUNK, JUNK)
def test_no_data_or_attribute_makes_a_rule_raise(given_value, shown_value):
    data, shown = Anything(value=given_value), Anything(value=shown_value)
    for action, rule in TABLE.items():
        entity_id = action.split(".")[0] + ".x"
        made = rules.effect_of(action, rule, entity_id, data, shown)
        live = State(entity_id, "on", dict.fromkeys(made.want or (), shown_value))
        assert rules.judge(made, live) in Verdict
