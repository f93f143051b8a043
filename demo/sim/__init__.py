"""An integration that shows the devices of `demo.devices` as entities."""

from datetime import timedelta
import logging

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from homeassistant.helpers.entity_platform import EntityPlatform

from .entities import ENTITY_TYPES


async def async_setup_entry(hass: HomeAssistant, entry: ConfigEntry) -> bool:
    url = entry.data["url"]
    reports = await async_get_clientsession(hass).ws_connect(f"{url}/reports")
    first = await reports.receive_json()
    entities = {}
    for domain, entity_type in ENTITY_TYPES.items():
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
            report["entity_id"]: entity_type(url, report)
            for report in first
            if report["entity_id"].startswith(f"{domain}.")
        }
        await platform.async_add_entities(added.values())
        entities |= added

    async def listen() -> None:
        async for message in reports:
            for report in message.json():
                if entity := entities.get(report["entity_id"]):
                    entity.show(report)

    entry.async_create_background_task(hass, listen(), "sim reports")
    return True
