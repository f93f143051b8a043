"""Runs the workloads inside Home Assistant, so that no transport is timed."""

from homeassistant.core import HomeAssistant, ServiceCall, SupportsResponse

from . import workloads
from .rig import Rig


async def async_setup(hass: HomeAssistant, config: dict) -> bool:
    rig = Rig(hass)

    async def perform(call: ServiceCall) -> dict:
        rig.meter.rows = {}
        await getattr(workloads, call.data["workload"])(rig, call.data["size"])
        return rig.meter.rows

    hass.services.async_register(
        "probe", "perform", perform, None, SupportsResponse.ONLY
    )
    return True
