import pytest

from tests.notices.kit import Phone


@pytest.fixture
def phone(world):
    return Phone(world, "Admin phone", world.admin)
