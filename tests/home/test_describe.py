from copy import deepcopy

from homeassistant.helpers import (
    area_registry as ar,
    entity_registry as er,
    label_registry as lr,
    target,
)
import pytest

from custom_components.agent_ledger.home import Home
from custom_components.agent_ledger.model.commands import Call, Kind
from tests.home.kit import effects, register, set_up, set_up_demo

BED, CEILING = "light.bed_light", "light.ceiling_lights"


def guarded(found):
    return {entity_id for entity_id, effect in found.items() if effect.guarded}


def actions(found):
    return {entity_id: effect.call.action for entity_id, effect in found.items()}


def group_of(name, *members):
    return {"platform": "group", "name": name, "entities": list(members)}


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("light.missing", ["light.missing"]),
        ("LIGHT.A , light.b", ["light.a", "light.b"]),
        (["light.a", "light.a", "switch.a"], ["light.a"]),
        ("ALL", ["light.a"]),
        ("none", []),
        ([], []),
    ],
)
async def test_entities_are_found_however_they_are_written(hass, named, expected):
    hass.states.async_set("light.a", "on")
    found = effects(hass, "light.turn_off", entity_id=named, transition=2)
    assert [effect.call for effect in found.values()] == [
        Call("light.turn_off", {"entity_id": one, "transition": 2}) for one in expected
    ]


@pytest.mark.parametrize(
    ("action", "data"),
    [
        ("light.turn_on", {"entity_id": 5}),
        ("light.turn_on", {"entity_id": "light.not valid"}),
        ("light.turn_on", {"entity_id": "0" * 32}),
        ("light.turn_on", {"area_id": [{}]}),
        ("light.turn_on", {"entity_id": "light.a", "rgb_color": [1]}),
        ("scene.apply", {"entities": {"light.a": {"brightness": 1}}}),
        ("scene.apply", {}),
        ("tts.speak", {}),
        ("rest_command.x", {"entity_id": {"a": 1}}),
        ("nonsense", {}),
    ],
)
async def test_bad_data_is_opaque_and_left_alone(hass, action, data):
    call = Call(action, deepcopy(data))
    assert Home(hass, []).describe(call).kind is Kind.OPAQUE
    assert call.data == data


async def test_an_area_reaches_only_what_the_action_applies_to(hass):
    await set_up(hass, {"valve": {}})
    area = ar.async_get(hass).async_create("Garden").id
    lr.async_get(hass).async_create("wet")
    for name, options in {
        "valve.dial": {"supported_features": 7},
        "valve.tap": {"supported_features": 3},
        "valve.disabled": {"disabled_by": er.RegistryEntryDisabler.USER},
        "light.path": {},
    }.items():
        register(hass, name, **options)
        er.async_get(hass).async_update_entity(name, area_id=area, labels={"wet"})
    assert set(effects(hass, "valve.close_valve", label_id="wet")) == {
        "valve.dial",
        "valve.tap",
    }
    (dial,) = effects(
        hass, "valve.set_valve_position", area_id=area, position=5
    ).values()
    assert dial.call.data == {"entity_id": "valve.dial", "position": 5}


async def test_devices_and_registry_ids_are_resolved(hass):
    entry = register(hass, "lock.zwave", "door", "zwave_js")
    register(hass, "lock.other", "door")
    assert set(effects(hass, "lock.lock", entity_id=[entry.id])) == {"lock.zwave"}
    door = {"device_id": entry.device_id, "code_slot": 1}
    assert set(effects(hass, "zwave_js.clear_lock_usercode", **door)) == {"lock.zwave"}


@pytest.mark.skipif(
    "exclude" not in target.TargetSelection.__slots__, reason="needs 2026.12"
)
@pytest.mark.parametrize("named", ["all", ["light.a", "light.b"]])
async def test_excluded_entities_have_no_effect(hass, named):
    hass.states.async_set("light.a", "on")
    hass.states.async_set("light.b", "on")
    but = {"entity_id": "light.b"}
    found = effects(hass, "light.turn_off", entity_id=named, exclude=but)
    assert [effect.call.data for effect in found.values()] == [{"entity_id": "light.a"}]


async def test_the_generic_actions_become_each_domains_own(hass):
    await set_up(hass, {"script": {"s": {"sequence": []}}, "group": {"g": [BED]}})
    await set_up_demo(hass, "light", "switch", "cover")
    named = ["group.g", "switch.decorative_lights", "script.s", "cover.hall_window"]
    found = effects(hass, "homeassistant.toggle", entity_id=named)
    assert actions(found) == {
        BED: "light.turn_on",
        "switch.decorative_lights": "switch.turn_off",
        "script.s": "script.toggle",
        "cover.hall_window": "cover.toggle",
    }
    assert found["script.s"].kind is Kind.OPAQUE


async def test_a_group_is_judged_by_its_members_once_each(hass):
    inner, outer = group_of("in", BED, CEILING), group_of("out", "light.in", BED)
    await set_up(hass, {"light": [inner, outer], "scene": []})
    await set_up_demo(hass, "light")
    off = {BED: "light.turn_off", CEILING: "light.turn_off"}
    assert actions(effects(hass, "light.turn_off", entity_id=["light.out", BED])) == off
    # The group is on, so even its member that is off is told to turn off.
    assert actions(effects(hass, "light.toggle", entity_id="light.in")) == off
    step = effects(hass, "light.turn_on", entity_id="light.in", brightness_step=5)
    assert list(step) == ["light.in"]
    mixed = effects(hass, "scene.apply", entities={"light.in": "off", CEILING: "on"})
    assert actions(mixed) == off | {CEILING: "light.turn_on"}


async def test_groups_that_hold_each_other_end(hass):
    hass.states.async_set("light.a", "on", {"entity_id": ["light.b"]})
    hass.states.async_set("light.b", "on", {"entity_id": ["light.a", "light.c"]})
    hass.states.async_set("light.c", "on")
    assert list(effects(hass, "light.turn_off", entity_id="light.a")) == ["light.c"]
    assert Home(hass, []).live("light.a")


@pytest.mark.parametrize("state", ["open", "unavailable"])
async def test_a_group_does_not_hide_a_garage(hass, state):
    for name in ("garage", "blind"):
        shown = {"device_class": name, "supported_features": 3}
        hass.states.async_set(f"cover.{name}", state, shown)
    await set_up(hass, {"cover": [group_of("every", "cover.garage", "cover.blind")]})
    assert hass.states.get("cover.every").state == state
    assert guarded(effects(hass, "cover.close_cover", entity_id="cover.every")) == {
        "cover.garage"
    }
    assert guarded(effects(hass, "cover.toggle", entity_id="cover.every"))
    assert guarded(effects(hass, "acme.wiggle", entity_id="cover.every"))


async def test_what_works_a_door_is_guarded(hass):
    register(hass, "cover.gate", "gate", original_device_class="gate")
    register(hass, "cover.blind", "blind", original_device_class="blind")
    register(hass, "lock.door", "door")
    for name in ("gate", "blind", "door"):
        register(hass, f"switch.{name}", name)
        register(hass, f"button.{name}", name)
    for action in ("switch.turn_off", "button.press", "cover.stop_cover"):
        domain = action.split(".")[0]
        # Nothing is known of `cover.door`, so it may be one.
        gate, blind, door = (f"{domain}.{n}" for n in ("gate", "blind", "door"))
        found = effects(hass, action, entity_id=[gate, blind, door])
        assert guarded(found) == {gate, door}
    assert not guarded(effects(hass, "lock.lock", entity_id="lock.door"))
    assert not guarded(
        effects(hass, "homeassistant.update_entity", entity_id="cover.gate")
    )


async def test_listed_entities_are_guarded_however_they_are_reached(hass):
    scene = {"name": "s", "entities": {"group.g": "off", "switch.b": "on"}}
    await set_up(hass, {"group": {"g": ["switch.a"]}, "scene": [scene]})
    for listed in (["switch.a"], ["group.g"]):
        found = effects(hass, "switch.turn_off", listed, entity_id="group.g")
        assert guarded(found) == {"switch.a"}
        found = effects(hass, "scene.turn_on", listed, entity_id="scene.s")
        assert guarded(found) == {"switch.a"}
    found = effects(hass, "scene.turn_on", ["scene.s"], entity_id="scene.s")
    assert guarded(found) == {"switch.a", "switch.b"}


async def test_an_unknown_action_has_an_effect_only_on_what_is_guarded(hass):
    device = register(hass, "lock.door", "door", "nuki").device_id
    assert guarded(effects(hass, "nuki.lock_n_go", entity_id="lock.door"))
    assert guarded(effects(hass, "nuki.lock_n_go", device_id=device))
    assert guarded(effects(hass, "script.turn_on", ["script.s"], entity_id="script.s"))
    assert not effects(hass, "lighting.apply", device_id=device)
    assert not effects(hass, "nuki.beep", entity_id="switch.x")


async def test_a_scene_leaves_out_what_it_cannot_set(hass):
    entities = {"valve.a": "open", "light.a": "unavailable", "lock.a": "unlocked"}
    found = effects(hass, "scene.apply", entities=entities)
    assert actions(found) == {"lock.a": "lock.unlock"}
    assert guarded(found)


async def test_another_integrations_scene_is_opaque(hass):
    (effect,) = effects(hass, "scene.turn_on", entity_id="scene.knx").values()
    assert effect.kind is Kind.OPAQUE


async def test_speech_has_its_effect_on_the_player(hass):
    data = {"entity_id": "tts.piper", "message": "Hi"}
    found = effects(
        hass, "tts.speak", media_player_entity_id=["media_player.a"], **data
    )
    assert found["media_player.a"].kind is Kind.MESSAGE
    assert found["media_player.a"].call.data == data | {
        "media_player_entity_id": "media_player.a"
    }


async def test_a_step_from_an_assumed_value_proves_nothing(hass):
    hass.states.async_set("light.a", "on", {"brightness": 9, "assumed_state": True})
    found = effects(hass, "light.turn_on", entity_id="light.a", brightness_step=5)
    assert found["light.a"].kind is Kind.RELATIVE
    assert found["light.a"].want is None


async def test_a_scene_of_several_settings_reaches_a_groups_members(hass):
    hass.states.async_set("fan.g", "off", {"entity_id": ["fan.a", "fan.b"]})
    entry = {"state": "on", "percentage": 50, "oscillating": True}
    found = effects(hass, "scene.apply", entities={"fan.g": entry})
    assert [effect.call for effect in found.values()] == [
        Call("scene.apply", {"entities": {fan: entry}}) for fan in ("fan.a", "fan.b")
    ]
