"""Fixtures for the tests of the scheduler."""

import httpx
import pytest

from scheduler.gateway.app import Gateway
from scheduler.gateway.server import GatewayServer
from tests.support.sockets import serving


@pytest.fixture
def gateway(transactional_db):
    app = Gateway().app
    with serving(app, GatewayServer(app)) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        yield client
