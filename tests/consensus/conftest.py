import pytest

from tests.consensus.bench import Bench
from tests.metaserver.organizing.conftest import ncbi  # noqa: F401


@pytest.fixture
def bench(db):
    return Bench()
