"""An integration that shows the devices of `demo.devices` as entities."""

from datetime import timedelta
import logging

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, ServiceCall
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.entity_platform import EntityPlatform

from .entities import ENTITY_TYPES, make_entity


async def async_setup_entry(hass: HomeAssistant, entry: ConfigEntry) -> bool:
    url = entry.data["url"]
    reports = await async_get_clientsession(hass).ws_connect(f"{url}/reports")
    first = await reports.receive_json()
    entities = {}
    for domain in ENTITY_TYPES:
        # Made here, to spare a module for each domain.
        platform = EntityPlatform(
            hass=hass,
            logger=logging.getLogger(__name__),
            domain=domain,
            platform_name=entry.domain,
            platform=None,
            scan_interval=timedelta(0),
            entity_namespace=None,
        )
        platform.config_entry = entry
        platform.async_prepare()
        added = {
            report["entity_id"]: make_entity(url, report)
            for report in first
            if report["entity_id"].startswith(f"{domain}.")
        }
        await platform.async_add_entities(added.values())
        entities |= added

    async def change_code(call: ServiceCall) -> None:
        data = dict(call.data)
        for entity_id in cv.entity_ids(data.pop("entity_id")):
            await entities[entity_id].send(call.service, data)

    # No core domain has door codes, so the locks answer to Z-Wave's actions.
    for action in "set_lock_usercode", "clear_lock_usercode":
        hass.services.async_register("zwave_js", action, change_code)

    async def listen() -> None:
        async for message in reports:
            for report in message.json():
                if entity := entities.get(report["entity_id"]):
                    entity.show(report)

    entry.async_create_background_task(hass, listen(), "sim reports")
    return True
