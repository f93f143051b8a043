"""Entities that show what their device reported, and are never optimistic."""

from typing import Any

from homeassistant.components.binary_sensor import BinarySensorEntity
from homeassistant.components.button import ButtonEntity
from homeassistant.components.cover import CoverEntity, CoverEntityFeature
from homeassistant.components.light import ColorMode, LightEntity
from homeassistant.components.lock import LockEntity
from homeassistant.components.notify import NotifyEntity
from homeassistant.components.sensor import SensorEntity
from homeassistant.components.switch import SwitchEntity
from homeassistant.components.valve import ValveEntity, ValveEntityFeature
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.device_registry import DeviceInfo
from homeassistant.helpers.entity import Entity
from homeassistant.helpers.restore_state import RestoreEntity


def _sends(command: str):
    async def send(self, **data: Any) -> None:
        await self.send(command, data)

    return send


def _is(state: str) -> property:
    return property(lambda self: self.report["state"] == state)


class SimEntity(Entity):
    _attr_has_entity_name = True
    _attr_name = None
    _attr_should_poll = False

    def __init__(self, url: str, report: dict[str, Any]) -> None:
        self.entity_id = self._attr_unique_id = entity_id = report["entity_id"]
        self.report = report
        self._url = f"{url}/{entity_id}"
        self._attr_device_class = report["device_class"]
        self._attr_device_info = DeviceInfo(
            identifiers={("sim", entity_id)},
            name=entity_id.partition(".")[2].replace("_", " ").capitalize(),
        )

    @property
    def available(self) -> bool:
        return self.report["online"]

    def show(self, report: dict[str, Any]) -> None:
        self.report = report
        self.async_write_ha_state()

    async def send(self, command: str, data: dict[str, Any]) -> None:
        session = async_get_clientsession(self.hass)
        async with session.post(f"{self._url}/{command}", json=data) as reply:
            if not reply.ok:
                raise HomeAssistantError(f"{self.entity_id} is offline")
            self.show(await reply.json())


class BinarySensor(SimEntity, BinarySensorEntity):
    is_on = _is("on")


class Button(SimEntity, ButtonEntity):
    async_press = _sends("press")


class Cover(SimEntity, CoverEntity):
    _attr_supported_features = CoverEntityFeature.OPEN | CoverEntityFeature.CLOSE
    is_closed = _is("closed")
    async_open_cover = _sends("open")
    async_close_cover = _sends("close")


class Light(SimEntity, LightEntity):
    _attr_color_mode = ColorMode.BRIGHTNESS
    _attr_supported_color_modes = frozenset({ColorMode.BRIGHTNESS})
    is_on = _is("on")
    async_turn_on = _sends("on")
    async_turn_off = _sends("off")

    @property
    def brightness(self) -> int:
        return self.report["attributes"].get("brightness", 255)


class Lock(SimEntity, LockEntity):
    is_locked = _is("locked")
    async_lock = _sends("lock")
    async_unlock = _sends("unlock")


class Notify(SimEntity, NotifyEntity):
    async def async_send_message(self, message: str, title: str | None = None) -> None:
        await self.send("message", {"message": message, "title": title})


class Sensor(SimEntity, SensorEntity):
    @property
    def native_value(self) -> str:
        return self.report["state"]


class Switch(SimEntity, SwitchEntity):
    is_on = _is("on")
    async_turn_on = _sends("on")
    async_turn_off = _sends("off")


class Valve(SimEntity, ValveEntity):
    _attr_reports_position = False
    _attr_supported_features = ValveEntityFeature.OPEN | ValveEntityFeature.CLOSE
    is_closed = _is("closed")
    async_open_valve = _sends("open")
    async_close_valve = _sends("close")


class Restored(RestoreEntity):
    async def async_added_to_hass(self) -> None:
        if self.report["state"] is None and (last := await self.async_get_last_state()):
            self.report["state"] = last.state


def make_entity(url: str, report: dict[str, Any]) -> SimEntity:
    entity_type = ENTITY_TYPES[report["entity_id"].partition(".")[0]]
    if report["restored"]:
        entity_type = type(entity_type.__name__, (entity_type, Restored), {})
    return entity_type(url, report)


ENTITY_TYPES = {
    "binary_sensor": BinarySensor,
    "button": Button,
    "cover": Cover,
    "light": Light,
    "lock": Lock,
    "notify": Notify,
    "sensor": Sensor,
    "switch": Switch,
    "valve": Valve,
}
