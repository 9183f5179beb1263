"""Starts annotation queries, and deletes expired ones together with every copy of their texts."""

from collections.abc import Callable, Sequence

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from challenges import rate_limits
from challenges.models import User
from consensus import available_servers
from consensus.available_servers import AvailableServer, delete_requests, find_backlogged
from consensus.limits import KEPT_FOR, QUERY_RATES, SERVER_RATE
from consensus.models import AnnotationQuery, QueriedServer
from consensus.texts import InputTexts
from documents.models import Document
from documents.queries import store_private_text
from textmining.providers import ABSTRACTS, PATENTS

DELETED_AT_ONCE = 10


def start_query(
    user: User, read: Callable[[], InputTexts], server_ids: Sequence[int], types: Sequence[str]
) -> AnnotationQuery:
    chosen, types = available_servers.validate_choice(server_ids, types)
    for rate in QUERY_RATES:
        rate_limits.count_use(rate, user.pk)
    texts = read()
    # Reading may have waited for PubMed, while a window opened or a team withdrew.
    chosen, _ = available_servers.validate_choice(server_ids, types)
    backlogged = find_backlogged(server_ids)
    held_back = {server.id: _find_obstacle(server, texts, types, server.id in backlogged) for server in chosen}
    if all(held_back.values()):
        reasons = "; ".join(f"{server.name}: {held_back[server.id]}" for server in chosen)
        raise ValidationError({"servers": f"None of these servers can be asked now ({reasons})."})
    # Real servers fetch PubMed's documents from NCBI, which has no temporary ones.
    provider = PATENTS if texts.dataset and texts.dataset.corpus.provider == PATENTS else ABSTRACTS
    with transaction.atomic():
        query = AnnotationQuery.objects.create(
            user=user, dataset=texts.dataset, types=types, notes=[*texts.notes], expires_at=timezone.now() + KEPT_FOR
        )
        copies = [store_private_text(text.sections, provider, "T") for text in texts.found]
        for text, copy in zip(texts.found, copies, strict=True):
            query.texts.create(name=text.name, document=copy, original=text.original)
        for server in chosen:
            request = None if held_back[server.id] else available_servers.plan_request(server.version, copies)
            query.servers.create(
                version=server.version, name=server.name, request=request, held_back=held_back[server.id]
            )
    return query


def _find_obstacle(server: AvailableServer, texts: InputTexts, types: Sequence[str], is_backlogged: bool) -> str:
    if server.obstacle:
        return server.obstacle
    if not available_servers.may_get_texts(server.version.server, texts.dataset):
        return available_servers.TERMS_NOT_ACCEPTED
    if not available_servers.get_asked_types(server.version, types):
        return "Declares none of the chosen types"
    if is_backlogged:
        return "Has not answered earlier texts"
    try:
        rate_limits.count_use(SERVER_RATE, server.id)
    except rate_limits.RateLimited:
        return "Busy with other users' texts"
    return ""


def discard(query: AnnotationQuery) -> None:
    """Hide the query at once. It is deleted as soon as none of its requests is open."""
    AnnotationQuery.objects.filter(pk=query.pk).update(expires_at=timezone.now())


def delete_expired() -> None:
    still_open = Exists(QueriedServer.objects.filter(query=OuterRef("pk"), request__outcome=""))
    expired = AnnotationQuery.objects.filter(~still_open, expires_at__lte=timezone.now())
    for query in expired.order_by("expires_at")[:DELETED_AT_ONCE]:
        with transaction.atomic():
            requests = list(query.servers.exclude(request=None).values_list("request", flat=True))
            documents = list(query.texts.values_list("document", flat=True))
            query.delete()
            delete_requests(requests)
            Document.objects.filter(pk__in=documents).delete()
