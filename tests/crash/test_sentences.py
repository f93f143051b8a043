"""Built-in Assist, in a real process."""

from demo.hub import until
from tests.crash.plans import receives


async def say(hub, text):
    result = await hub.ws("conversation/process", text=text, language="en")
    return result["response"]["speech"]["plain"]["speech"]


async def taken(hub, *sentences):
    answer = await hub.ws(
        "conversation/agent/homeassistant/debug", sentences=sentences, language="en"
    )
    return [
        sentence
        for sentence, result in zip(sentences, answer["results"], strict=True)
        if result and result.get("source") == "trigger"
    ]


async def test_fan_turned_on_for_ten_minutes_goes_off_after_a_kill(hub, devices):
    devices.add("switch.fan", "off", "outlet")
    hub.config["conversation"] = {}
    sentence = "Turn on the fan for ten minutes"
    await hub.boot()
    await until(lambda: taken(hub, sentence))
    assert "in 10 minutes" in await say(hub, sentence)
    await receives(devices["switch.fan"], "on")
    assert not await taken(
        hub, "set a timer for ten minutes", "cancel that timer", "turn on the fan"
    )

    await hub.kill()
    hub.shift_clock(600)
    await hub.boot()

    await receives(devices["switch.fan"], "on", "off")
    await until(lambda: taken(hub, sentence))
    assert "unexpectedly" in await say(hub, "What happened during the restart?")
    assert "1 hour and 30 minutes" in await say(hub, "fan on in 1.5 hours")
    assert "Cancelled" in await say(hub, "Cancel that")
