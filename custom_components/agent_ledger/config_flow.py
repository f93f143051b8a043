"""Adding the integration needs no input. Everything else is an option."""

from collections.abc import Mapping
from typing import Any

from homeassistant.config_entries import (
    ConfigEntry,
    ConfigFlow,
    ConfigFlowResult,
    OptionsFlowWithReload,
)
from homeassistant.const import UnitOfTime
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import selector
import probatio

from .const import (
    CONF_ENTITY_WAIT,
    CONF_GRACE,
    CONF_GUARDED,
    CONF_KEEP_DAYS,
    CONF_NOTIFY,
    DOMAIN,
    NAME,
)
from .engine.settings import DEFAULTS
from .memory import options as memory_options
from .memory.options import CONF_API_KEY


class LedgerConfigFlow(ConfigFlow, domain=DOMAIN):
    """Creates the one config entry."""

    async def async_step_user(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Ask for confirmation."""
        if user_input is None:
            return self.async_show_form(step_id="user")
        return self.async_create_entry(title=NAME, data={})

    async def async_step_reauth(self, _data: Mapping[str, Any]) -> ConfigFlowResult:
        """Begin when the embeddings server refuses its key."""
        return await self.async_step_reauth_confirm()

    async def async_step_reauth_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Ask for a key, and try it."""
        entry, errors = self._get_reauth_entry(), {}
        if user_input is not None:
            options = {**entry.options, **user_input}
            # Tried even if it is unchanged: the server may have been mended.
            tried = {**entry.options, CONF_API_KEY: None}
            if not (found := await memory_options.errors(self.hass, options, tried)):
                return self.async_update_reload_and_abort(entry, options=options)
            errors = {"base": next(iter(found.values()))}
        key = {probatio.Required(CONF_API_KEY): memory_options.API_KEY_FIELD}
        return self.async_show_form(
            step_id="reauth_confirm", data_schema=probatio.Schema(key), errors=errors
        )

    @staticmethod
    @callback
    def async_get_options_flow(config_entry: ConfigEntry) -> LedgerOptionsFlow:
        """Return the options flow."""
        return LedgerOptionsFlow()


def _number(name: str, least: int, most: int, unit: UnitOfTime) -> dict[Any, Any]:
    config = selector.NumberSelectorConfig(
        min=least,
        max=most,
        step="any",
        unit_of_measurement=unit,
        mode=selector.NumberSelectorMode.BOX,
    )
    return {
        probatio.Required(name, default=DEFAULTS[name]): selector.NumberSelector(config)
    }


def _options(hass: HomeAssistant) -> probatio.Schema:
    phones = sorted(
        f"notify.{name}"
        for name in hass.services.async_services_for_domain("notify")
        if name.startswith("mobile_app_")
    )
    return probatio.Schema(
        {
            probatio.Optional(CONF_NOTIFY): selector.SelectSelector(
                selector.SelectSelectorConfig(
                    options=phones, multiple=True, custom_value=True
                )
            ),
            probatio.Optional(CONF_GUARDED): selector.EntitySelector(
                selector.EntitySelectorConfig(multiple=True)
            ),
            **_number(CONF_GRACE, 0, 10_080, UnitOfTime.MINUTES),
            **_number(CONF_ENTITY_WAIT, 0, 3600, UnitOfTime.SECONDS),
            **_number(CONF_KEEP_DAYS, 1, 3650, UnitOfTime.DAYS),
            **memory_options.FIELDS,
        }
    )


class LedgerOptionsFlow(OptionsFlowWithReload):
    """Edits the options. Open runs carry on through the reload."""

    async def async_step_init(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Show the options, or save them."""
        saved, errors = self.config_entry.options, {}
        if user_input is not None:
            errors = await memory_options.errors(self.hass, user_input, saved)
            if not errors:
                return self.async_create_entry(data=user_input)
        schema = self.add_suggested_values_to_schema(
            _options(self.hass), user_input or saved
        )
        return self.async_show_form(step_id="init", data_schema=schema, errors=errors)
