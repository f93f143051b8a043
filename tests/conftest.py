import threading

from hypothesis import HealthCheck, settings
import pytest

from tests.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def child_watchers_end(verify_cleanup):
    """Let asyncio's child watchers end before the check for leftover threads.

    A Python without pidfds watches each child from a thread, which outlives
    `process.wait()` by a moment. A child that still runs fails the check.
    """
    yield
    for thread in threading.enumerate():
        if thread.name.startswith("asyncio-waitpid-"):
            thread.join(10)


@pytest.fixture
def hass_config_dir(tmp_path):
    return str(tmp_path)


@pytest.fixture
async def world(hass, enable_custom_integrations, hass_admin_user):
    """The integration, set up in a home of simulated devices."""
    world = World(hass, hass_admin_user)
    await world.set_up()
    yield world
    await world.tear_down()


@pytest.fixture
def clocked(freezer, world):
    """The same, with a clock that the test moves."""
    world.freezer = freezer
    return world
