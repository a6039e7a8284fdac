import pytest

from tests.gateway import harness
from tests.gateway.model import Model
from tests.integrations.contract import World


@pytest.fixture
def model():
    with Model() as running:
        yield running


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def policy():
    """What a test adds to the contract's policy."""
    return {}


@pytest.fixture
def url(model, world, policy):
    with harness.gateway(model.url, world.policy | policy, wait=False, store=world.firewall.store) as base:
        yield base
