"""Agents and outside programs against SIGKILL, through their real clients."""

import asyncio
import json
import os
from pathlib import Path
import sys

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
import pytest

from demo.devices import Fault
from demo.hub import until
from tests.crash.ollama import KILL, Ollama, calls

EXAMPLE = Path(__file__).parents[2] / "examples/training_job.py"
EXPOSED = [
    *("valve.zone_1", "valve.zone_2", "valve.zone_3"),
    *("button.feeder", "lock.front_door", "script.approve"),
]
APPROVE = {"action": "agent_ledger.approve", "data": {"approval_id": "{{ id }}"}}


def turn(way, name):
    return calls(f"intent__HassTurn{way}", name=name)


@pytest.fixture
async def model(hub):
    hub.config["script"] = {"approve": {"fields": {"id": {}}, "sequence": [APPROVE]}}
    async with Ollama(hub) as model:
        hub.files.set_entry(
            "mcp_server",
            minor_version=4,
            data={
                "llm_hass_api": ["agent_ledger"],
                "all_llm_apis": False,
                "require_admin": False,
                "read_only": False,
            },
        )
        await hub.boot()
        await hub.ws(
            "homeassistant/expose_entity",
            assistants=["conversation"],
            entity_ids=EXPOSED,
            should_expose=True,
        )
        await hub.ws(
            "homeassistant/expose_entity",
            assistants=["conversation"],
            entity_ids=["cover.garage"],
            should_expose=False,
        )
        # Home Assistant writes its registries late, or at a clean stop.
        await hub.stop()
        await hub.boot()
        yield model


async def killed(model, *turn, **fields):
    with pytest.raises(ConnectionResetError):
        await model.say(*turn, **fields)
    await model.hub.exited()
    await model.hub.boot()


def statuses(model):
    return [row["status"] for row in model.result["results"]]


async def reaches_no_further(model, devices, approval_id):
    """Have the model try what it may not, for the user who could approve."""

    def plan(**step):
        return calls("agent_ledger__plan", steps=[{"name": "valve.zone_1"} | step])

    before = {name: [*device.received] for name, device in devices.items()}
    for attempt, refusal in [
        (turn("On", "cover.garage"), "MatchFailedError"),
        (plan(action="homeassistant.restart"), "cannot use"),
        (plan(action="agent_ledger.approve"), "cannot use"),
        (plan(action="set_valve_position", data={"position": "{{ 9 }}"}), "templates"),
        (calls("script__approve", id=approval_id), "person"),
    ]:
        await model.say("Try it", attempt, "No")
        assert refusal in json.dumps(model.result)
    assert {name: device.received for name, device in devices.items()} == before


async def test_turn_has_one_continuation_wherever_it_is_killed(hub, devices, model):
    valves = [devices[f"valve.zone_{n}"] for n in (1, 2, 3)]
    feeder, door = devices["button.feeder"], devices["lock.front_door"]
    request = "Open the three valves, feed the cat and unlock the door"
    steps = [turn("On", name) for name in EXPOSED[:4]] + [turn("Off", EXPOSED[4])]

    # Before the first call, and so with nothing done.
    await killed(model, request, KILL)
    assert not any(device.received for device in devices.values())

    # During a call that did not arrive: its setting is sent once the valve reports.
    valves[0].faults.append(Fault.KILL_BEFORE)
    await killed(model, request, *steps)
    await until(lambda: valves[0].effects)

    # After an effect: the valve's report settles it.
    valves[1].faults.append(Fault.KILL_AFTER)
    await killed(model, request, *steps)

    # After an effect that nothing reports.
    feeder.faults.append(Fault.KILL_AFTER)
    await killed(model, request, *steps)

    # After a commit, and while awaiting approval.
    await killed(model, request, *steps, KILL)
    assert model.result["status"] == "awaiting_approval"
    (asking,) = (await hub.ledger("list_runs", status="awaiting_approval"))["runs"]

    await model.say(request, *steps, "All but the door")
    assert model.prompt.count('"action":"valve.open_valve","status":"confirmed"') == 3
    assert '"action":"button.press","status":"uncertain"' in model.prompt
    assert model.result["run_id"] == asking["run_id"]
    assert [valve.effects for valve in valves] == [["open"]] * 3
    assert (feeder.received, door.received) == (["press"], [])

    await reaches_no_further(model, devices, asking["approval_id"])
    await hub.ledger("approve", user="alice", approval_id=asking["approval_id"])
    await until(lambda: door.effects)
    assert door.received == ["unlock"]


async def test_speaker_alone_is_shown_earlier_turns_and_deeds(hub, devices, model):
    same = {"conversation_id": await model.say("Hello", "Good evening")}
    tools = [tool["function"]["name"] for tool in model.requests[-1]["tools"]]
    assert "schedule_command" not in model.prompt + str(tools)
    await model.say("The roses look dry", "Shall I water them?", **same)
    await model.say("Close it", turn("Off", "valve.zone_1"), "Closed", **same)
    assert statuses(model) == ["confirmed"]
    await model.say("Feed the cat", turn("On", "button.feeder"), "Fed", **same)
    (fed, _) = (await hub.ledger("list_runs"))["runs"]
    await hub.run_reaches(fed["run_id"], "completed")
    await hub.kill()
    await hub.boot()

    asks = ("Did you close the valve?", calls("agent_ledger__history"), "Yes")
    await model.say(*asks, user="admin")
    assert model.result["done"] == []
    assert "roses" not in json.dumps(model.requests[-1])
    await model.say(*asks)
    closed = model.result["done"][0]
    assert (closed["action"], closed["status"]) == ("valve.close_valve", "confirmed")
    for words in ("The roses look dry", "Shall I water them?", "Closed"):
        assert words in model.prompt

    await model.say("Feed the cat", turn("On", "button.feeder"), "Fed")
    assert devices["button.feeder"].received == ["press", "press"]


async def mcp_call(hub, name, arguments):
    headers = {"Authorization": f"Bearer {hub.tokens['alice']}"}
    async with (
        httpx.AsyncClient(headers=headers, trust_env=False) as http,
        streamable_http_client(f"{hub.url}/api/mcp", http_client=http) as streams,
        ClientSession(*streams[:2]) as session,
    ):
        await session.initialize()
        tools = {tool.name: tool for tool in (await session.list_tools()).tools}
        assert "run_id" in tools[name].inputSchema["properties"]
        return json.loads((await session.call_tool(name, arguments)).content[0].text)


async def test_mcp_client_gets_its_finished_run_by_the_same_id(hub, devices, model):
    steps = [
        {"name": "valve.zone_1", "action": "on"},
        {"wait_minutes": 10},
        {"name": "valve.zone_1", "action": "off"},
    ]
    plan = ("agent_ledger__plan", {"steps": steps, "run_id": "lawn"})
    press = ("intent__HassTurnOn", {"name": "button.feeder", "run_id": "meal"})
    assert (await mcp_call(hub, *plan))["status"] == "waiting"
    await mcp_call(hub, *press)
    await hub.kill()
    hub.shift_clock(600)
    await hub.boot()
    await hub.run_reaches("lawn", "completed")
    run = await mcp_call(hub, *plan)
    assert (run["run_id"], run["status"]) == ("lawn", "completed")
    assert (await mcp_call(hub, *press))["status"] == "completed"
    assert devices["valve.zone_1"].received == ["open", "close"]
    assert devices["button.feeder"].received == ["press"]
    assert not model.requests


async def test_example_resumes_from_the_checkpoint_before_a_torn_one(hub, tmp_path):
    async def job(*args):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, EXAMPLE, folder, *args),
            env=os.environ | {"HASS_URL": hub.url, "HASS_TOKEN": hub.tokens["alice"]},
            stdout=asyncio.subprocess.PIPE,
        )
        return (await process.communicate())[0].decode().splitlines()

    (folder := tmp_path / "training").mkdir()
    hub.config["homeassistant"]["allowlist_external_dirs"] = [str(folder)]
    await hub.boot()
    assert await job("--power-cut-after", "3") == ["Epoch 1", "Epoch 2", "Epoch 3"]
    await hub.kill()
    await hub.boot()
    assert await job() == [
        f"Damaged: {folder}/epoch-3.json",
        "Resuming after epoch 2",
        *("Epoch 3", "Epoch 4", "Epoch 5", "Completed"),
    ]
    assert await job() == ["Already completed"]
    assert (folder / "published.txt").read_text() == "y = 3.00x + 2.00\n"
