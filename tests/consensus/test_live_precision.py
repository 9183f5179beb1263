"""Tests of who may use a server's precision in a challenge as a weight."""

from consensus.weights import compute_weights
from documents.models import Dataset
from servers import registry
from tests.evaluation.live.conftest import live  # noqa: F401
from tests.evaluation.live.traffic import CHEMICAL, IDS, WRONG


def test_live_precision_is_a_weight_only_for_those_who_may_know_it(live):  # noqa: F811
    live.answer(IDS[:3], CHEMICAL)
    live.answer(IDS[3:], WRONG)
    live.work()
    live.task.published = True
    live.task.save()
    server, measured = live.entry.server, {"chemical": (3 + 1) / (4 + 2)}

    def weights(role, **options):
        version = server.current_version()
        return compute_weights(live.user(role), [version], **options)[version.pk]

    assert weights("member") == weights("organizer") == {}
    Dataset.objects.update(blinded=False)
    assert (weights("member"), weights("rival")) == (measured, {})
    live.challenge.phases.update(published=True)
    assert weights("rival") == measured
    assert weights("member", apart_from=[live.dataset.corpus.members.first().document_id]) == {}
    registry.update_server(server, {"version": "2"})
    assert weights("member") == {}
