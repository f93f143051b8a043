"""A new Home Assistant for every boot: its real core, registries and helpers."""

from copy import copy, deepcopy

from homeassistant import auth, bootstrap, config_entries, loader
from homeassistant.core import Context, HomeAssistant
from homeassistant.helpers import device_registry as dr, translation
from homeassistant.setup import async_setup_component

from custom_components.agent_ledger.const import DOMAIN

from .pieces import HELPERS

# Nothing is served, and these are most of a boot.
_LEFT_OUT = ("http", "websocket_api")


class Hub:
    # The first hub of the process. Later ones reuse the manifests and texts it read.
    _first = None

    def __init__(self, folder, config):
        self.hass = HomeAssistant(str(folder))
        self._config = deepcopy(
            HELPERS | {"scene": [{"name": "lit", "entities": {}}]} | config
        )

    @property
    def engine(self):
        entries = self.hass.config_entries.async_loaded_entries(DOMAIN)
        return entries[0].runtime_data.engine if entries else None

    async def set_up(self):
        hass, config = self.hass, self._config
        hass.config.skip_pip = True
        loader.async_setup(hass)
        if Hub._first:
            self._reuse(Hub._first)
        hass.config_entries = config_entries.ConfigEntries(hass, config)
        assert await bootstrap.async_load_base_functionality(hass)
        if Hub._first:
            texts = translation.TRANSLATION_FLATTEN_CACHE
            hass.data[texts].cache_data = Hub._first.data[texts].cache_data
        hass.auth = await auth.auth_manager_from_config(hass, [], [])
        users = await hass.auth.async_get_users()
        self._user = users[0] if users else await hass.auth.async_create_user("Owner")
        hass.config.components.update(_LEFT_OUT)
        for domain in (*HELPERS, DOMAIN, "scene", "script", "automation"):
            assert await async_setup_component(hass, domain, config), domain

    def _reuse(self, first):
        def own(integration):
            integration = copy(integration)
            integration.hass = self.hass
            integration._import_futures = {}
            return integration

        data = self.hass.data
        for key in (loader.DATA_INTEGRATIONS, loader.DATA_CUSTOM_COMPONENTS):
            data[key] = {name: own(each) for name, each in first.data[key].items()}
        for key in (loader.DATA_COMPONENTS, loader.DATA_MISSING_PLATFORMS):
            data[key] = first.data[key]

    async def install(self):
        """Add Agent Ledger, stop cleanly, and return the ID of its device."""
        hass = self.hass
        await self.set_up()
        await hass.async_start()
        flow = hass.config_entries.flow
        step = await flow.async_init(DOMAIN, context={"source": "user"})
        while step["type"] == "form":
            step = await flow.async_configure(step["flow_id"], {})
        await hass.async_block_till_done()
        entry_id = step["result"].entry_id
        (device,) = dr.async_entries_for_config_entry(dr.async_get(hass), entry_id)
        await hass.async_stop()
        Hub._first = hass
        # It reads the system's MIME types again each time.
        bootstrap._init_blocking_io_modules_in_executor = bool
        return device.id

    async def ledger(self, action, **data):
        # A run's commands carry its context, which tells the devices whose they are.
        tag = data["run_id"] if action == "run" else None
        return await self.hass.services.async_call(
            DOMAIN,
            action,
            deepcopy(data),
            blocking=True,
            context=Context(self._user.id, id=tag),
            return_response=True,
        )

    async def fire(self, event, tag):
        self.hass.bus.async_fire(event, {"tag": tag}, context=Context(id=tag))

    async def state(self, entity_id):
        return self.hass.states.get(entity_id).state
