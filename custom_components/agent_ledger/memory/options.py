"""Memory's options, and trying them before they are saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv, selector
from homeassistant.helpers.aiohttp_client import async_get_clientsession
import probatio

from . import documents
from .embeddings import Endpoint, EndpointError

CONF_FOLDERS = "document_folders"
CONF_URL = "embeddings_url"
CONF_MODEL = "embeddings_model"
CONF_API_KEY = "embeddings_api_key"

API_KEY_FIELD = selector.TextSelector({"type": selector.TextSelectorType.PASSWORD})
FIELDS = {
    probatio.Optional(CONF_FOLDERS): selector.TextSelector({"multiple": True}),
    probatio.Optional(CONF_URL): selector.TextSelector(
        {"type": selector.TextSelectorType.URL}
    ),
    probatio.Optional(CONF_MODEL): selector.TextSelector(),
    probatio.Optional(CONF_API_KEY): API_KEY_FIELD,
}


@dataclass(frozen=True, slots=True)
class Options:
    """What the user has set."""

    keep_seconds: float
    folders: list[str]
    url: str = field(repr=False)
    model: str
    api_key: str = field(repr=False)

    @classmethod
    def read(cls, options: Mapping[str, Any], keep_seconds: float) -> Self:
        """Take memory's part of a config entry's options."""
        return cls(
            keep_seconds,
            [name for f in options.get(CONF_FOLDERS, ()) if (name := f.strip())],
            *(options.get(n, "").strip() for n in (CONF_URL, CONF_MODEL, CONF_API_KEY)),
        )

    def endpoint(self, hass: HomeAssistant) -> Endpoint | None:
        """Return the endpoint. Without one, nothing leaves the hub."""
        if not self.url:
            return None
        return Endpoint(
            async_get_clientsession(hass), self.url, self.model, self.api_key
        )


async def errors(
    hass: HomeAssistant, new: Mapping[str, Any], old: Mapping[str, Any]
) -> dict[str, str]:
    """Try what has changed. A server that is down must not block other options."""
    options, found = Options.read(new, 0), {}
    for folder in set(options.folders) - set(old.get(CONF_FOLDERS, ())):
        if problem := await hass.async_add_executor_job(
            documents.folder_problem, hass, documents.absolute(hass, folder)
        ):
            found[CONF_FOLDERS] = problem
    if not options.url or all(
        new.get(name) == old.get(name) for name in (CONF_URL, CONF_MODEL, CONF_API_KEY)
    ):
        return found
    if not options.model:
        return found | {CONF_MODEL: "embeddings_model_needed"}
    try:
        cv.url(options.url)
        if endpoint := options.endpoint(hass):
            await endpoint.embed([], 60)
    except probatio.Invalid, ValueError:
        found[CONF_URL] = "embeddings_url_invalid"
    except EndpointError as err:
        found[CONF_URL] = str(err.translation_key)
    return found
