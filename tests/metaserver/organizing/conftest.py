import pytest

from metaserver.organizing import eutils, importer
from tests.support.eutils import Eutils


@pytest.fixture(autouse=True)
def no_renewals(monkeypatch):
    """The renewing thread would wait for the test's own transaction."""
    monkeypatch.setattr(importer, "RENEW_EVERY", 3600)


@pytest.fixture
def ncbi(settings, monkeypatch):
    monkeypatch.setattr(eutils, "PAUSE", 0)
    monkeypatch.setattr(eutils, "RETRY_AFTER", (0, 0))
    with Eutils() as stand_in:
        settings.EUTILS_URL = stand_in.url
        yield stand_in
