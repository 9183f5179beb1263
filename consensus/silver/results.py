"""A finished silver corpus, for pages, the API and downloads."""

import msgspec

from challenges.models import User
from consensus.access import has_open_gold
from consensus.models import Silver
from documents.collections import document_of
from textmining.consensus.comparison import Comparison
from textmining.model import Collection


def silver_collection(silver: Silver) -> Collection:
    """Without the documents that no server answered, which would pass for documents without a mention."""
    assert silver.annotation_set
    markups = silver.annotation_set.markups.select_related("document").order_by("pk")
    return Collection([document_of(each.document, each) for each in markups], attributes=dict(silver.provenance))


def comparison_for(user: User, silver: Silver) -> Comparison | None:
    if silver.comparison is None or not has_open_gold(user, silver.dataset):
        return None
    return msgspec.convert(silver.comparison, Comparison)
