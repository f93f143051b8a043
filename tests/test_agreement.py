"""Actions, translations, icons and docs say the same, and every example is valid."""

import ast
import json
from pathlib import Path
import re

from homeassistant.helpers import (
    config_validation as cv,
    entity_registry as er,
    selector,
)
from homeassistant.helpers.script import async_validate_actions_config
from homeassistant.helpers.template import is_complex
from homeassistant.util.yaml import load_yaml, parse_yaml
import probatio
import pytest

from custom_components.agent_ledger import device_action
from custom_components.agent_ledger.const import DOMAIN
from custom_components.agent_ledger.engine.routines import check
from custom_components.agent_ledger.model.status import Reason

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "custom_components" / DOMAIN
WORDS = json.loads((SOURCE / "translations/en.json").read_text())
ICONS = json.loads((SOURCE / "icons.json").read_text())
SERVICES = load_yaml(SOURCE / "services.yaml")
PAGES = {
    path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
MANUAL = "\n".join(PAGES.values())
CODE = [path.read_text() for path in SOURCE.rglob("*.py")]
EXAMPLES = re.findall("```yaml\n(.*?)```", MANUAL, re.DOTALL)


def fields_of(schema):
    """Return a schema's keys, each with whether it is required."""
    if isinstance(schema, probatio.All):
        return next(filter(None, map(fields_of, schema.validators)), {})
    keys = getattr(schema, "schema", schema)
    if not isinstance(keys, dict):
        return {}
    return {str(key): isinstance(key, probatio.Required) for key in keys}


async def test_every_action_and_field_is_described_everywhere(world):
    actions = world.hass.services.async_services_for_domain(DOMAIN)
    assert actions.keys() == SERVICES.keys() == WORDS["services"].keys()
    assert actions.keys() == ICONS["services"].keys()
    for name, action in actions.items():
        described = (SERVICES[name] or {}).get("fields", {})
        worded = WORDS["services"][name].get("fields", {})
        required = {key: each.get("required", False) for key, each in described.items()}
        assert (name, fields_of(action.schema)) == (name, required)
        assert described.keys() == worded.keys()
        assert re.search(f"`({DOMAIN}\\.)?{name}`", MANUAL), name
        for field, about in described.items():
            assert worded[field].keys() == {"name", "description"}
            assert f"`{field}`" in MANUAL, (name, field)
            config = selector.selector(about["selector"]).config
            if key := config.get("translation_key"):
                assert WORDS["selector"][key]["options"].keys() == {*config["options"]}


async def test_every_entity_is_named_pictured_and_documented(world):
    registry = er.async_get(world.hass)
    entities = er.async_entries_for_config_entry(registry, world.entry.entry_id)
    assert len(entities) == sum(map(len, WORDS["entity"].values()))
    for entity in entities:
        key = entity.translation_key
        assert WORDS["entity"][entity.domain][key]["name"]
        assert entity.original_device_class or ICONS["entity"][entity.domain][key]
        assert f"`{entity.entity_id}`" in MANUAL


async def test_every_option_and_field_of_the_block_is_worded(world):
    form = await world.hass.config_entries.options.async_init(world.entry.entry_id)
    step = WORDS["options"]["step"]["init"]
    assert fields_of(form["data_schema"]).keys() == step["data"].keys()
    assert step["data"].keys() == step["data_description"].keys()
    offered = await device_action.async_get_action_capabilities(world.hass, {})
    worded = WORDS["device_automation"]["extra_fields"]
    assert fields_of(offered["extra_fields"]).keys() == worded.keys()


def test_every_error_is_worded_with_its_placeholders():
    raised = [
        call
        for source in CODE
        for call in ast.walk(ast.parse(source))
        if isinstance(call, ast.Call)
        and getattr(call.func, "id", "") in ("Refused", "LedgerError", "StorageError")
        and isinstance(call.args[0], ast.Constant)
    ]
    assert len(raised) > 40
    for call in raised:
        key = call.args[0].value
        needed = {*re.findall(r"\{(\w+)\}", WORDS["exceptions"][key]["message"])}
        given = {keyword.arg for keyword in call.keywords}
        assert needed <= given or None in given, key


def test_every_reason_and_repair_is_worded():
    reasons = {key for key in WORDS["exceptions"] if key.startswith("reason_")}
    assert reasons == {f"reason_{reason}" for reason in Reason}
    for key, issue in WORDS["issues"].items():
        assert issue.keys() == {"title", "description"}
        assert any(f'"{key}"' in source for source in CODE), key


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
async def test_every_example_is_valid(world, example):
    hass = world.hass
    steps = parse_yaml(example.replace("YOUR_DEVICE_ID", world.block()["device_id"]))
    await check(steps, "example")
    actions = hass.services.async_services_for_domain(DOMAIN)
    for step in await async_validate_actions_config(hass, cv.SCRIPT_SCHEMA(steps)):
        domain, _, name = step.get("action", "").partition(".")
        if domain == DOMAIN:
            data = step.get("data", {})
            assert data.keys() <= fields_of(actions[name].schema).keys()
            if not is_complex(data):
                actions[name].schema(data)


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", text):
            path = (page.parent / target).resolve() if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                titles = re.findall("^#+ (.*)", PAGES[path], re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_quality_scale_has_every_rule_done_or_exempt():
    rules = load_yaml(SOURCE / "quality_scale.yaml")["rules"]
    assert len(rules) == 54
    for rule in rules.values():
        assert rule == "done" or (
            rule["status"] in ("done", "exempt") and rule["comment"]
        )
