"""What is at risk. Its wrapped YAML loads, means the same and leaks nothing."""

import json
from pathlib import Path
from textwrap import dedent, indent

from homeassistant import config as conf
from homeassistant.setup import async_setup_component
from homeassistant.util import yaml
import pytest

from tests.world import FEED, act, delay, for_a_while

SECRETS = """
pin: 90210
motto: hunter2
pause: 7777
extras: {value: opensesame}
"""
DOOR = """
id: door
alias: "Door: <b>front</b>"
trigger: {platform: event, event_type: go}
variables: {greeting: "yes"}
mode: queued
action:
  - service: test.note
    data: &data
      value:
        - !secret pin
        - !secret motto
        - !env_var PANEL_TEST_WORD
        - "{{ trigger.event.data.who }} {{ greeting }} {{ this.entity_id }}"
        - "two\\nlines: null\\n"
        - ["07:30:00", "1e3", "on", "y", "", 5, 0.5, null, "größer"]
  - delay: !secret pause
  - action: test.note
    data: !secret extras
  - !include more.yaml
"""
BLUEPRINT = """
blueprint:
  name: Later
  domain: automation
  input: {value: {}, pause: {default: 60}}
triggers: {trigger: event, event_type: go}
actions:
  - delay: !input pause
  - action: test.note
    data: {value: !input value}
"""
FROM_BLUEPRINT = """
use_blueprint:
  path: later.yaml
  input: {value: !secret pin}
"""


class Files:
    def __init__(self, hass):
        self.hass, self.folder = hass, Path(hass.config.config_dir)
        self.write("secrets.yaml", SECRETS)
        self.write("more.yaml", "{action: test.note, data: {value: !secret pin}}")
        self.write("blueprints/automation/later.yaml", BLUEPRINT)
        self.write("configuration.yaml", "automation: !include automations.yaml")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(dedent(text))

    def write_automation(self, text):
        self.write("automations.yaml", "-\n" + indent(text, "  "))

    async def load(self, text):
        self.write_automation(text)
        hass = self.hass
        if "automation" in hass.config.components:
            await hass.services.async_call("automation", "reload", blocking=True)
        else:
            config = await conf.async_hass_config_yaml(hass)
            assert await async_setup_component(hass, "automation", config)


@pytest.fixture
def files(hass, monkeypatch):
    monkeypatch.setenv("PANEL_TEST_WORD", "swordfish")
    return Files(hass)


async def at_risk(admin):
    return {item["entity_id"]: item for item in (await admin("at_risk"))["items"]}


async def finish(world):
    """End the delay of the one open run."""
    (run,) = await world.runs(status="waiting")
    await world.call("reschedule", run_id=run["run_id"], by=-(10**5))
    await world.settle()


async def test_the_copy_loads_to_the_same_steps_and_survives_a_kill(
    world, admin, files
):
    await files.load(DOOR)
    (item,) = (await at_risk(admin)).values()

    secrets = yaml.Secrets(files.folder)
    loaded = []
    for text in (DOOR, item["yaml"]):
        files.write("one.yaml", text)
        loaded.append(yaml.load_yaml(files.folder / "one.yaml", secrets))
    original, copy = loaded
    assert copy == original | {"action": [world.block(*original["action"])]}

    await files.load(item["yaml"])
    assert await at_risk(admin) == {}
    await world.fire(who="Hello")
    await world.crash()
    await finish(world)
    first, *rest = world.notes
    assert first[:4] == [
        90210,
        "hunter2",
        "swordfish",
        f"Hello yes {item['entity_id']}",
    ]
    assert rest == ["opensesame", 90210]


@pytest.mark.parametrize("text", [DOOR, FROM_BLUEPRINT], ids=["plain", "blueprint"])
async def test_no_secret_reaches_the_page_even_one_changed_since(admin, files, text):
    await files.load(text)
    files.write("secrets.yaml", "pin: 1")

    (item,) = (await at_risk(admin)).values()

    assert "!secret pin" in item["yaml"]
    assert item["tags"]
    for value in ("90210", "hunter2", " 7777", "opensesame", "swordfish"):
        assert value not in json.dumps(item)


async def test_a_blueprint_is_expanded_in_its_copy(world, admin, files):
    await files.load(FROM_BLUEPRINT)
    (item,) = (await at_risk(admin)).values()
    assert item["blueprint"]
    assert item["waits"] == [{"kind": "delay", "seconds": 60}]
    assert item["editor"] == {"page": "show", "id": item["entity_id"]}

    await files.load(item["yaml"])
    await world.fire()
    await finish(world)

    assert world.notes == [90210]


@pytest.mark.parametrize("now", [DOOR.replace("queued", "single"), "[unclosed"])
async def test_there_is_no_copy_of_what_the_file_no_longer_says(admin, files, now):
    await files.load(DOOR)
    files.write_automation(now)

    (item,) = (await at_risk(admin)).values()

    assert item["obstacle"] == "changed"
    assert item["waits"] == [{"kind": "delay", "seconds": None}]
    assert "yaml" not in item


async def test_an_automation_that_is_itself_a_secret_is_not_copied(admin, files):
    files.write("secrets.yaml", "all: {triggers: [], actions: [{delay: 7777}]}")
    await files.load("!secret all")

    (item,) = (await at_risk(admin)).values()

    assert "7777" not in json.dumps(item)


async def test_waits_are_found_at_any_depth_but_not_in_a_block_or_if_disabled(
    world, admin
):
    wait = {"wait_template": "{{ false }}", "timeout": 30}
    repeat = {"repeat": {"count": 2, "sequence": {"parallel": [wait]}}}
    await world.scripts(
        nested={"sequence": {"choose": [{"conditions": [], "sequence": [repeat]}]}},
        long={"sequence": for_a_while("valve.lawn")},
        durable={"sequence": [world.block(delay(5))]},
        disabled={"sequence": [delay(5) | {"enabled": False}]},
        no_wait={"sequence": [act("test.note", delay=5), {"delay": 0}]},
        broken={"sequence": [delay(5), {"nonsense": 1}]},
    )

    items = await at_risk(admin)

    assert [*items] == ["script.long", "script.nested"]
    assert items["script.nested"]["waits"] == [{"kind": "wait_template", "seconds": 30}]
    assert items["script.long"]["editor"] == {"page": "edit", "id": "long"}
    assert yaml.parse_yaml(items["script.long"]["yaml"]) == {
        "sequence": [world.block(*for_a_while("valve.lawn"))]
    }


async def test_nothing_is_wrapped_that_a_caller_waits_for(world, admin):
    answer = [{"variables": {"r": {}}}, {"stop": "", "response_variable": "r"}]
    await world.scripts(
        outer={"sequence": [act("script.inner")]},
        inner={"sequence": [delay(5), act("script.inner")]},
        in_block={"sequence": [delay(5)]},
        by_action={"sequence": [delay(5)]},
        starter={
            "sequence": [
                world.block(act("script.in_block")),
                act("agent_ledger.run", script="script.by_action"),
            ]
        },
        answers={"sequence": [delay(5), *answer]},
    )
    await world.automation(
        delay(1), triggers=[{"trigger": "homeassistant", "event": "shutdown"}]
    )

    items = await at_risk(admin)

    assert {name: item["obstacle"] for name, item in items.items()} == {
        "script.outer": None,
        "script.inner": "called",
        "script.in_block": "covered",
        "script.by_action": "covered",
        "script.answers": "answers",
        "automation.test": "shutdown",
    }
    assert [name for name, item in items.items() if "yaml" in item] == ["script.outer"]
    assert items["script.outer"]["through"] == ["script.inner"]
    await world.hass.services.async_call(
        "automation", "turn_off", {"entity_id": "all"}, blocking=True
    )


async def test_a_script_is_no_longer_at_risk_once_all_that_use_it_are_wrapped(
    world, admin
):
    await world.scripts(
        wrapped={"sequence": [world.block(act("script.outer"), act("script.shared"))]},
        outer={"sequence": [act("script.turn_on", "script.inner"), delay(9)]},
        inner={"sequence": [delay(8)]},
        shared={"sequence": [delay(1)]},
        plain={"sequence": [act("script.turn_on", "script.shared")]},
    )

    page = await admin("at_risk")

    assert [(i["entity_id"], i["obstacle"], i["others"]) for i in page["items"]] == [
        ("script.shared", "called", ["script.wrapped"]),
        ("script.outer", "covered", ["script.wrapped"]),
        ("script.inner", "covered", ["script.outer"]),
    ]
    assert page["at_risk"] == 1


async def test_an_automation_that_another_runs_and_waits_for_is_not_wrapped(
    world, admin
):
    await world.automation(delay(5))
    await world.scripts(
        after={"sequence": [act("automation.trigger", "automation.test"), FEED]}
    )

    item = (await at_risk(admin))["automation.test"]

    assert (item["obstacle"], item["others"]) == ("triggered", ["script.after"])
    assert "yaml" not in item


def state_is(entity_id, state, **more):
    return {"condition": "state", "entity_id": entity_id, "state": state, **more}


def holds(template):
    return {"condition": "template", "value_template": f"{{{{ {template} }}}}"}


WATER_IS_OFF = "{{ is_state('script.water', 'off') }}"


@pytest.mark.parametrize(
    ("step", "obstacle"),
    [
        (state_is("script.water", "off"), "watched"),
        (state_is("automation.test", 0, attribute="current"), "watched"),
        (holds("states.script.water.state == 'on'"), "watched"),
        (holds("state_attr('automation.test', 'current') == 0"), "watched"),
        ({"wait_template": WATER_IS_OFF}, "watched"),
        (
            {"wait_for_trigger": {"trigger": "state", "entity_id": ["script.water"]}},
            "watched",
        ),
        (act("script.toggle", "script.water"), "watched"),
        (state_is("automation.test", "on"), None),
        (state_is("script.water", "on") | {"enabled": False}, None),
        (holds("state_attr('script.water', 'last_triggered')"), None),
        (holds("states.script.water.attributes.last_triggered"), None),
        (holds("is_state('script.water_more', 'on')"), None),
        (act("script.turn_off", "script.water"), None),
    ],
)
async def test_nothing_is_wrapped_that_another_needs_to_see_running(
    world, admin, step, obstacle
):
    await world.scripts(water={"sequence": [delay(5)]}, other={"sequence": [step]})
    await world.automation(act("script.water"))

    item = (await at_risk(admin))["automation.test"]

    assert item["obstacle"] == obstacle
    assert item["others"] == (["script.other"] if obstacle else [])
    assert ("yaml" in item) == (obstacle is None)


@pytest.mark.parametrize(
    ("step", "obstacle"),
    [
        ({"wait_template": WATER_IS_OFF}, None),
        (holds("this.attributes.current < 2"), "watched"),
    ],
)
async def test_its_own_wait_for_a_script_is_wrapped_but_not_its_own_count(
    world, admin, step, obstacle
):
    await world.scripts(water={"sequence": [delay(5)]})
    await world.automation(act("script.turn_on", "script.water"), step, delay(1))

    assert (await at_risk(admin))["automation.test"]["obstacle"] == obstacle


async def test_a_trigger_that_a_wrapped_copy_ignores_still_sets_last_triggered(
    world, admin, files
):
    await files.load(DOOR.replace("queued", "single"))
    (item,) = (await at_risk(admin)).values()
    await files.load(item["yaml"])
    times = set()

    for _ in range(2):
        await world.fire(who="Hello")
        times.add(world.hass.states.get(item["entity_id"]).attributes["last_triggered"])

    assert (len(times), len(await world.runs())) == (2, 1)
