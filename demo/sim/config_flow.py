"""The harness writes the entry itself, but Home Assistant loads none without a flow."""

from homeassistant.config_entries import ConfigFlow


class SimFlow(ConfigFlow, domain="sim"):
    pass
