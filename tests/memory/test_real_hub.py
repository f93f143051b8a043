"""Memory in a real Home Assistant that is killed."""

from demo.hub import until
from tests.crash.conftest import devices, hub, template  # noqa: F401


async def test_an_acknowledged_memory_survives_sigkill(hub):  # noqa: F811
    await hub.boot()
    stored = await hub.ledger("remember", text="The spare key is in the shed")
    await hub.kill()
    await hub.boot()
    (result,) = (await hub.ledger("recall", query="keys"))["results"]
    assert result["memory_id"] == stored["memory_id"]

    async def ready():
        return await hub.state("sensor.agent_ledger_memory") == "ready"

    await until(ready)
    assert (await hub.ledger("check_memory"))["ok"]
    await hub.stop()
