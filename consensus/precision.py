"""Servers' measured precision, as weights. Only gold that is open, and that the user may see, is ever used."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from django.db.models import QuerySet

from challenges.models import User
from consensus.access import has_open_gold
from consensus.merging.ballots import Weights
from consensus.merging.systems import weight_of
from consensus.models import Silver, Voter
from documents.models import CorpusMember, Dataset, Document
from documents.providers import PROVIDERS
from servers.models import ServerVersion

# A version's id, the dataset, and by `type_key` its right and its predicted mentions.
Measurement = tuple[int, Dataset, dict[str, Sequence[int]]]


def measured_weights(
    user: User, versions: Sequence[ServerVersion], apart_from: Collection[int] | QuerySet[Document] = ()
) -> dict[int, Weights]:
    """By version. Each corpus counts once, and not at all if it holds one of the documents `apart_from`."""
    digests = Document.objects.filter(pk__in=apart_from).values("digest")
    copies = Document.objects.filter(provider__in=PROVIDERS, digest__in=digests)

    @cache
    def counts(dataset: Dataset) -> bool:
        holds_one = CorpusMember.objects.filter(corpus=dataset.corpus_id, document__in=copies).exists()
        return not holds_one and has_open_gold(user, dataset)

    fullest: dict[tuple[int, int, str], Sequence[int]] = {}
    for version_id, dataset, by_type in _of_silver(versions):
        for key, pair in by_type.items() if counts(dataset) else ():
            place = version_id, dataset.corpus_id, key
            fullest[place] = max(fullest.get(place, pair), pair, key=lambda each: each[1])
    sums: dict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    for (version_id, _, key), (right, predicted) in fullest.items():
        before = sums[version_id].get(key, (0, 0))
        sums[version_id][key] = before[0] + right, before[1] + predicted
    return {each.pk: {key: weight_of(*pair) for key, pair in sums[each.pk].items()} for each in versions}


def _of_silver(versions: Sequence[ServerVersion]) -> Iterator[Measurement]:
    voters = Voter.objects.filter(version__in=versions, silver__state=Silver.State.DONE, silver__gold__isnull=False)
    for voter in voters.select_related("silver__dataset__task__challenge").defer("silver__comparison").order_by("-pk"):
        if not voter.silver.gold_has_changed:
            yield voter.version_id, voter.silver.dataset, voter.counts
