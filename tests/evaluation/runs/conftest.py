"""The fixture for the tests of runs."""

import pytest

from tests.evaluation.runs.helpers import open_task


@pytest.fixture
def contest(cast):
    cast.dev, cast.test = open_task()
    return cast
