import pytest


@pytest.fixture
def hass_config_dir(tmp_path):
    return str(tmp_path)
