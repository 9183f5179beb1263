"""Starts, stops and deletes silver corpora, and sends their documents to each server in batches.

Progress is saved in the database, so a restart loses one request at most.
"""

from collections.abc import Sequence
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import Exists, OuterRef, ProtectedError, Q, QuerySet
from django.db.models.deletion import Collector
from django.utils import timezone

from challenges import rate_limits
from challenges.audit import Actor, record
from challenges.models import User
from common.long_jobs import Runner, fail
from consensus import available_servers
from consensus.access import has_blinded_document
from consensus.available_servers import delete_requests
from consensus.limits import DEFAULT_BATCH, MAX_SILVER_DOCUMENTS, MAX_UNFINISHED_SILVER, SILVER_CORPORA
from consensus.models import Attempt, Silver, Voter
from documents.models import AnnotationSet, CorpusMember, Dataset, Markup
from scheduler.models import Outcome
from servers.models import Server
from textmining.consensus.merge import VotingRule
from textmining.http.causes import Cause
from textmining.protocols.base import is_entity_type

RUNNER = Runner(Silver, "consensus.silver.merge_job.make_silver", at_once=1)
PAUSE_BETWEEN_REQUESTS = timedelta(seconds=1)
WAIT_FOR_OBSTACLE = timedelta(seconds=5)
# A batch is given up after `MAX_FAILED_TRIES` failures of the server, or after `MAX_TRIES` tries in all.
MAX_FAILED_TRIES, MAX_TRIES = 2, 8
MAX_FAILURES_IN_A_ROW = 6
VOTERS_AT_ONCE = 20
BLINDED = "A challenge keeps some of its documents blinded, so it cannot be sent."
# By then its requests have ended, and a curation round that had just started from it has its copy.
REMOVED_AFTER = timedelta(hours=1)
ROWS_AT_ONCE = 200


def get_members(silver: Silver) -> QuerySet[CorpusMember]:
    return CorpusMember.objects.filter(corpus=silver.corpus_id, position__lt=silver.size).order_by("position")


def start_silver(
    user: User,
    dataset: Dataset,
    server_ids: Sequence[int],
    types: Sequence[str],
    rule: VotingRule,
    size: int | None = None,
    batch: int | None = None,
) -> Silver:
    """Create a silver corpus. The caller must check that the user may send from the dataset."""
    chosen, types = available_servers.validate_choice(server_ids, types)
    for server in chosen:
        if not any(map(is_entity_type, available_servers.get_asked_types(server.version, types))):
            raise ValidationError({"servers": f"{server.name} gives no mentions of the chosen types."})
    if (rule.min_votes or 0) > len(chosen):
        raise ValidationError({"min_votes": f"No mention can have more votes than there are servers: {len(chosen)}."})
    if (size := min(size or dataset.corpus.size, dataset.corpus.size)) > MAX_SILVER_DOCUMENTS:
        message = f"A silver corpus has {MAX_SILVER_DOCUMENTS:,} documents at most. This corpus has {size:,}."
        raise ValidationError({"size": message})
    silver = Silver(
        user=user, dataset=dataset, corpus=dataset.corpus, size=size, batch=batch or DEFAULT_BATCH, types=types
    )
    silver.method, silver.min_votes, silver.boundaries = rule.method, rule.min_votes, rule.boundaries
    if has_blinded_document(user, dataset.corpus):
        raise ValidationError({"corpus": BLINDED})
    if Silver.objects.filter(user=user, state__in=Silver.UNFINISHED).count() >= MAX_UNFINISHED_SILVER:
        raise ValidationError(f"You have {MAX_UNFINISHED_SILVER} silver corpora under way. Wait for one, or stop it.")
    rate_limits.count_use(SILVER_CORPORA, user.pk)
    with transaction.atomic():
        silver.state = Silver.State.RECEIVING
        silver.save()
        for server in chosen:
            silver.voters.create(version=server.version, name=server.name, due_at=timezone.now())
    return silver


def stop(silver: Silver) -> None:
    """Send no more requests. The answers received so far are merged."""
    silver.voters.filter(state=Voter.State.ASKING).update(state=Voter.State.STOPPED, note="")


def advance_silver_corpora() -> None:
    """Send the next batches. This periodic job makes only one query if there is no work."""
    if not Silver.objects.filter(state__in=Silver.UNFINISHED).exists():
        return
    asking = Voter.objects.filter(state=Voter.State.ASKING)
    ready = asking.filter(Q(request=None) | Q(request__outcome__gt=""), due_at__lte=timezone.now())
    for voter_id, server_id in ready.order_by("due_at").values_list("pk", "version__server")[:VOTERS_AT_ONCE]:
        with transaction.atomic():
            # The lock on the server keeps two workers from each sending it a request.
            server = Server.objects.select_for_update(no_key=True).get(pk=server_id)
            voter = ready.select_for_update(no_key=True, of=["self"]).filter(pk=voter_id).first()
            if voter is None:
                continue
            if voter.request:
                _record_outcome(voter)
            else:
                _send_next_batch(voter, server)
            voter.save()
    fully_asked = Silver.objects.filter(~Exists(asking.filter(silver=OuterRef("pk"))), state=Silver.State.RECEIVING)
    if fully_asked.exists():
        fully_asked.update(state=Silver.State.WAITING)


def _record_outcome(voter: Voter) -> None:
    assert voter.request
    request, voter.request, voter.due_at = voter.request, None, timezone.now() + PAUSE_BETWEEN_REQUESTS
    outcomes = list(voter.attempts.filter(position=voter.position).values_list("request__outcome", flat=True))
    failed = sum(outcome not in (Outcome.ANSWERED, Outcome.VOID) for outcome in outcomes)
    if request.outcome == Outcome.ANSWERED:
        voter.answered, voter.failures, voter.note = voter.answered + len(request.documents), 0, ""
    elif request.outcome != Outcome.VOID:
        voter.failures, voter.note = voter.failures + 1, Cause(request.reason).label
    if request.outcome == Outcome.ANSWERED or failed >= MAX_FAILED_TRIES or len(outcomes) >= MAX_TRIES:
        voter.position += len(request.documents)
    if voter.position >= voter.silver.size:
        voter.state = Voter.State.FINISHED
    elif voter.failures >= MAX_FAILURES_IN_A_ROW:
        voter.state = Voter.State.GAVE_UP


def _send_next_batch(voter: Voter, server: Server) -> None:
    silver, now, version = voter.silver, timezone.now(), server.current_version()
    members = get_members(silver).filter(position__range=(voter.position, voter.position + silver.batch - 1))
    if not available_servers.get_consenting_servers().filter(pk=server.pk).exists():
        voter.state, voter.note = Voter.State.WITHDRAWN, ""
    elif silver.dataset.blinded or (silver.user and has_blinded_document(silver.user, silver.corpus)):
        fail(Silver.objects.filter(pk=silver.pk), BLINDED)
        stop(silver)
        voter.state = Voter.State.STOPPED
    elif not available_servers.may_get_texts(server, silver.dataset):
        voter.state, voter.note = Voter.State.STOPPED, available_servers.TERMS_NOT_ACCEPTED
    elif not set(available_servers.get_asked_types(voter.version, silver.types)) <= set(version.mapped_types):
        # Its answers would count as votes against the type that it dropped.
        voter.state, voter.note = Voter.State.STOPPED, "No longer declares these types"
    elif obstacle := available_servers.find_obstacles([server.pk]).get(server.pk):
        voter.note, voter.due_at = obstacle, now + WAIT_FOR_OBSTACLE
    elif Voter.objects.filter(version__server=server, request__outcome="").exists():
        voter.due_at = now + PAUSE_BETWEEN_REQUESTS / 2  # The server is busy with another silver corpus.
    else:
        documents = [member.document for member in members.select_related("document")]
        voter.request = available_servers.plan_request(version, documents)
        voter.attempts.create(position=voter.position, request=voter.request)
        voter.note = voter.note if voter.failures else ""


def discard(silver: Silver, by: Actor) -> None:
    """Hide the corpus at once. It is removed later in batches, since it may have 70,000 responses."""
    stop(silver)
    with transaction.atomic():
        rows = Silver.objects.filter(pk=silver.pk, deleted_at=None)
        fail(rows.filter(state__in=Silver.UNFINISHED), "Deleted.")
        if rows.update(deleted_at=timezone.now()) and by.user != silver.user:
            record(silver.dataset.task.challenge, by, "deleted", "silver corpus", silver.title)


def remove_discarded() -> None:
    """Remove one batch of a deleted silver corpus's rows. This is a periodic job."""
    deleted = Silver.objects.filter(deleted_at__lte=timezone.now() - REMOVED_AFTER)
    if (silver := deleted.order_by("deleted_at").first()) is None:
        return
    stored = silver.annotation_set
    if requests := [*Attempt.objects.filter(voter__silver=silver).values_list("request", flat=True)[:ROWS_AT_ONCE]]:
        with transaction.atomic():
            Attempt.objects.filter(request__in=requests).delete()
            delete_requests(requests)
    elif stored is None or _is_needed(stored, silver):
        silver.delete()
    elif markups := [*stored.markups.values_list("pk", flat=True)[:ROWS_AT_ONCE]]:
        AnnotationSet.objects.filter(pk=stored.pk).update(ready=False)
        Markup.objects.filter(pk__in=markups).delete()
    else:
        with transaction.atomic():
            silver.delete()
            AnnotationSet.objects.filter(pk=stored.pk).delete()


def _is_needed(stored: AnnotationSet, silver: Silver) -> bool:
    """Return whether another row, such as a curation project, still refers to the annotations."""
    try:
        Collector(DEFAULT_DB_ALIAS).collect([stored])
    except ProtectedError as refusal:
        return bool(set(refusal.protected_objects) - {silver})
    return False
