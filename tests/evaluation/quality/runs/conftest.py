import pytest

from tests.evaluation.quality.runs.helpers import open_task


@pytest.fixture
def contest(cast):
    cast.dev, cast.test = open_task()
    return cast
