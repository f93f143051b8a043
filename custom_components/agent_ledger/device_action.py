"""The block: "Start a durable run".

Home Assistant hands a device action its config unrendered, with the caller's variables.
It cannot interrupt one, so the block returns as soon as its run is on disk.
"""

from typing import Any

from homeassistant.const import CONF_DEVICE_ID, CONF_DOMAIN, CONF_TYPE
from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers import config_validation as cv, selector
from homeassistant.helpers.typing import ConfigType
import probatio

from .const import DOMAIN
from .engine import requests
from .engine.routines import check
from .model.errors import Refused
from .model.status import Mode
from .runtime import await_runtime

# Any field may be a template, so values are checked once they are rendered.
ACTION_SCHEMA = probatio.All(
    cv.DEVICE_ACTION_BASE_SCHEMA.extend(
        {probatio.Required(CONF_TYPE): "run"}
        | {probatio.Optional(name): object for name in requests.BLOCK_FIELDS}
    ),
    probatio.AtLeastOne("script", "steps"),
)


async def async_validate_action_config(
    hass: HomeAssistant, config: ConfigType
) -> ConfigType:
    """Refuse bad steps when the automation is saved, not when it fires."""
    valid: ConfigType = ACTION_SCHEMA(config)
    for name in requests.UNRENDERED:
        try:
            await check(valid.get(name), name)
        except Refused as err:
            raise probatio.Invalid(str(err)) from err
    return valid


async def async_get_actions(
    hass: HomeAssistant, device_id: str
) -> list[dict[str, Any]]:
    """List the one action."""
    return [{CONF_DEVICE_ID: device_id, CONF_DOMAIN: DOMAIN, CONF_TYPE: "run"}]


async def async_get_action_capabilities(
    hass: HomeAssistant, config: ConfigType
) -> dict[str, probatio.Schema]:
    """List the fields that the visual editor shows."""
    modes = selector.SelectSelectorConfig(
        # The editor does not translate a device action's options.
        options=[
            selector.SelectOptionDict(value=mode.value, label=mode.title())
            for mode in Mode
        ],
        mode=selector.SelectSelectorMode.DROPDOWN,
    )
    fields = {
        probatio.Required("steps"): selector.ActionSelector(),
        probatio.Optional("finally"): selector.ActionSelector(),
        probatio.Optional("name"): selector.TextSelector(),
        probatio.Optional("run_id"): selector.TextSelector(),
        probatio.Optional("key"): selector.TextSelector(),
        probatio.Optional("mode"): selector.SelectSelector(modes),
        probatio.Optional("grace"): selector.DurationSelector(),
    }
    return {"extra_fields": probatio.Schema(fields)}


async def async_call_action_from_config(
    hass: HomeAssistant,
    config: ConfigType,
    variables: dict[str, Any],
    context: Context | None,
) -> None:
    """Start the run."""
    request = requests.from_block(hass, config, variables, context or Context())
    await (await await_runtime(hass)).engine.start(request)
