"""The sidebar panel: websocket commands, and the ES modules that use them."""

from hashlib import blake2b
from pathlib import Path
from typing import Any

from homeassistant.components import frontend, panel_custom
from homeassistant.components.http import StaticPathConfig
from homeassistant.core import HomeAssistant, callback
from homeassistant.util.hass_dict import HassKey

from ..const import DOMAIN, NAME
from . import commands

URL_PATH = "agent-ledger"
WWW = Path(__file__).parent / "www"

_SERVED: HassKey[dict[str, Any]] = HassKey(f"{DOMAIN}.panel")


def _survey() -> dict[str, Any]:
    """Name the modules' folder after its content, so no browser keeps an old module."""
    content = b"".join(file.read_bytes() for file in sorted(WWW.rglob("*.js")))
    return {
        "folder": f"/{DOMAIN}/{blake2b(content, digest_size=6).hexdigest()}",
        "languages": sorted(file.stem for file in WWW.glob("words/*.js")),
    }


async def async_setup(hass: HomeAssistant) -> None:
    """Offer the commands and the modules. Neither can be taken back."""
    commands.register(hass)
    if frontend.DOMAIN in hass.config.components:
        served = hass.data[_SERVED] = await hass.async_add_executor_job(_survey)
        await hass.http.async_register_static_paths(
            [StaticPathConfig(served["folder"], str(WWW))]
        )


async def async_show(hass: HomeAssistant) -> None:
    """Put the panel in the sidebar, unless it is there or the hub has no frontend."""
    if (served := hass.data.get(_SERVED)) and not frontend.async_panel_exists(
        hass, URL_PATH
    ):
        await panel_custom.async_register_panel(
            hass,
            URL_PATH,
            "agent-ledger-panel",
            sidebar_title=NAME,
            sidebar_icon="mdi:notebook-check-outline",
            module_url=f"{served['folder']}/panel.js",
            config={"languages": served["languages"]},
        )


@callback
def async_hide(hass: HomeAssistant) -> None:
    """Take the panel out of the sidebar."""
    frontend.async_remove_panel(hass, URL_PATH, warn_if_unknown=False)
