"""The integration's actions: schemas and handlers."""

from homeassistant.core import HomeAssistant

from . import runs
from .registry import register


def register_actions(hass: HomeAssistant) -> None:
    """Offer every action, whether or not the integration is loaded."""
    register(hass, runs.ACTIONS)
