"""Fixtures for the consensus tests."""

import pytest

from tests.consensus.bench import Bench
from tests.organizer.conftest import ncbi  # noqa: F401


@pytest.fixture
def bench(db):
    return Bench()
