"""Finds the disputes between annotators that an adjudicator has still to decide.

A dispute is a place and class that not every annotator marked with the same fields. It is open until the adjudicator
changes what the vote gave there, or marks the document done. An annotation that lacks the identifier which somebody
proposed is an open dispute in any case.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from curation.annotations.rules import SectionSpan
from curation.batches import group_by_position, read_batches
from curation.jobs import format_count
from curation.models import Annotation, DocumentState, ProjectDocument, Round, Workspace
from curation.rounds.votes import (
    AnnotatorBallot,
    filter_proposers,
    get_adjudicated_workspaces,
    list_adjudications_since_vote,
    load_batch_ballots,
    vote,
)

AnnotationKey = tuple[SectionSpan, int]  # a span and the id of a class


class _Adjudication:
    """The data that is loaded once for all of an adjudication's documents."""

    def __init__(self, round: Round) -> None:
        self.rounds = list_adjudications_since_vote(round)
        self.rules = round.project.rules
        field = round.project.extra_fields.filter(identifier=True).first()
        self.identifier = str(field.pk) if field else None

    def find_done(self, batch: Sequence[ProjectDocument]) -> set[int]:
        states = DocumentState.objects.filter(workspace__round__in=self.rounds, done=True)
        within = states.filter(position__range=(batch[0].position, batch[-1].position))
        return set(within.values_list("position", flat=True))

    def find_open_disputes(
        self,
        document: ProjectDocument,
        annotations: Sequence[Annotation],
        ballots: Sequence[AnnotatorBallot],
        done: bool,
    ) -> set[AnnotationKey]:
        annotators = filter_proposers(ballots)
        proposed = defaultdict(list)
        for ballot in annotators:
            for key, fields in _index_fields(ballot.annotations).items():
                proposed[key].append(fields)
        now = _index_fields(annotations)
        found = {
            key
            for key, fields in now.items()
            if self.identifier not in fields and any(self.identifier in each for each in proposed.get(key, ()))
        }
        if not done:
            rule = self.rounds[-1].seed.get("vote", "majority")
            voted = _index_fields(vote(ballots, rule, self.rules, document.texts).kept)
            for key, versions in proposed.items():
                unanimous = versions.count(versions[0]) == len(annotators)
                if now.get(key) == voted.get(key) and not (unanimous and key in now):
                    found.add(key)
        return found


def _index_fields(annotations: Sequence[Annotation]) -> dict[AnnotationKey, dict[str, str]]:
    return {(each.place, each.entity_class_id): each.fields for each in annotations}


def find_disputes(
    workspace: Workspace,
    document: ProjectDocument,
    annotations: Sequence[Annotation],
    ballots: Sequence[AnnotatorBallot],
) -> set[AnnotationKey]:
    """Return the open disputes of one document."""
    if not ballots:
        return set()
    adjudication = _Adjudication(workspace.round)
    return adjudication.find_open_disputes(
        document, annotations, ballots, done=bool(adjudication.find_done([document]))
    )


def count_disputes(workspace: Workspace) -> Iterator[tuple[int, int]]:
    """Yield the position of each document of an adjudication, with the number of its open disputes."""
    if workspace.round.adjudicates_id is None:
        return
    adjudication = _Adjudication(workspace.round)
    workspaces = get_adjudicated_workspaces(adjudication.rounds[-1])
    for batch in read_batches(workspace.round.project):
        annotations, done = group_by_position(workspace.annotations.all(), batch), adjudication.find_done(batch)
        for document, ballots in zip(batch, load_batch_ballots(workspaces, batch), strict=True):
            position = document.position
            yield (
                position,
                len(adjudication.find_open_disputes(document, annotations[position], ballots, position in done)),
            )


def describe_disputes(counts: Sequence[int], *, at_least: bool = False) -> list[str]:
    """`counts` has the number of open disputes of each document."""
    if not any(counts):
        return []
    documents = format_count(sum(map(bool, counts)), "document")
    disputes = format_count(sum(counts), "open dispute")
    return [
        f"The adjudication has {'at least ' if at_least else ''}{disputes} in {documents}. "
        "The result of the vote stands there, and a tied identifier is empty."
    ]
