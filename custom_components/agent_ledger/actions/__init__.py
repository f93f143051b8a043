"""The integration's actions: schemas and handlers."""

from homeassistant.core import HomeAssistant

from . import memory, outside, runs
from .registry import register


def register_actions(hass: HomeAssistant) -> None:
    """Offer every action, whether or not the integration is loaded."""
    register(hass, memory.ACTIONS)
    register(hass, runs.ACTIONS)
    register(hass, outside.ACTIONS)
