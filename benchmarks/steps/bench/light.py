"""Lights that answer at once, so that only Home Assistant and the ledger are timed."""

from homeassistant.components.light import ColorMode, LightEntity


async def async_setup_platform(hass, config, async_add_entities, discovery_info=None):
    async_add_entities(Light(number) for number in range(discovery_info["lights"]))


class Light(LightEntity):
    _attr_color_mode = ColorMode.ONOFF
    _attr_supported_color_modes = frozenset({ColorMode.ONOFF})
    _attr_is_on = False
    _attr_should_poll = False

    def __init__(self, number: int) -> None:
        self._attr_name = f"Bench {number}"

    async def async_turn_on(self, **_) -> None:
        await self._switch(True)

    async def async_turn_off(self, **_) -> None:
        await self._switch(False)

    async def _switch(self, on: bool) -> None:
        await self.hass.data["bench"].effect(holds=on)
        self._attr_is_on = on
        self.async_write_ha_state()
