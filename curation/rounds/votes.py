"""Merges the annotators' work on a document by vote, for an adjudication."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from curation.annotations.rules import AnnotationRules, SectionSpan
from curation.annotations.store import build_annotation
from curation.batches import group_by_position
from curation.models import Annotation, DocumentState, Effort, Origin, ProjectDocument, Round, Workspace

VOTES = {
    "majority": "What more than half annotated",
    "all": "What all annotated",
    "any": "What anybody annotated",
}
_ORIGINS_BY_PRIORITY = (Origin.MANUAL, Origin.SEMI_AUTOMATIC, Origin.AUTOMATIC)


class AnnotatorBallot(NamedTuple):
    """One annotator's work on one document."""

    name: str
    annotations: Sequence[Annotation]
    effort: Effort
    blank: bool  # Nothing was ever written to the workspace.


class VoteResult(NamedTuple):
    kept: list[Annotation]
    refused: list[tuple[Annotation, str]]  # These won the vote, but break a rule.
    settled: bool  # There is nothing for the adjudicator to decide.


def get_adjudicated_workspaces(adjudication: Round) -> QuerySet[Workspace]:
    """Return the workspaces of the round that is being adjudicated."""
    return Workspace.objects.filter(round=adjudication.adjudicates_id).select_related("annotator")


def build_ballot(workspace: Workspace, annotations: Sequence[Annotation], effort: Effort | None) -> AnnotatorBallot:
    return AnnotatorBallot(workspace.name, annotations, effort or Effort.NONE, blank=not workspace.revision)


def get_highest_effort(ballots: Sequence[AnnotatorBallot]) -> Effort:
    return max((each.effort for each in ballots), default=Effort.NONE)


def has_vote(ballot: AnnotatorBallot, among: Sequence[AnnotatorBallot]) -> bool:
    """Only those who did most with the document vote, so an unread copy never outvotes a person."""
    return not ballot.blank and ballot.effort == get_highest_effort(among)


def vote(ballots: Sequence[AnnotatorBallot], rule: str, rules: AnnotationRules, texts: Sequence[str]) -> VoteResult:
    """If the rules allow only one of two winners, the one with more votes stays, or else the longer one."""
    voters = [each for each in ballots if has_vote(each, ballots)]
    needed = {"majority": len(voters) // 2 + 1, "all": len(voters), "any": 1}[rule]
    votes: dict[tuple[SectionSpan, int], list[Annotation]] = {}
    for annotation in (each for ballot in voters for each in ballot.annotations):
        votes.setdefault((annotation.place, annotation.entity_class_id), []).append(annotation)
    ranked = sorted(votes, key=lambda key: (-len(votes[key]), key[0].start - key[0].end, key))
    winners = [_merge_annotations(votes[key], texts) for key in ranked if len(votes[key]) >= needed]
    kept, refused = rules.filter_allowed(texts, winners)
    unanimous = all(
        len(same) == len(voters) and all(x.fields == same[0].fields for x in same) for same in votes.values()
    )
    unheard = any(
        each.origin != Origin.AUTOMATIC and (each.place, each.entity_class_id) not in votes
        for ballot in ballots
        if ballot.effort
        for each in ballot.annotations
    )
    return VoteResult(
        kept, refused, get_highest_effort(ballots) == Effort.DONE and unanimous and not (unheard or refused)
    )


def _merge_annotations(same: Sequence[Annotation], texts: Sequence[str]) -> Annotation:
    """Each field gets the value given most often. A tie leaves it empty."""
    fields = {}
    for key in sorted({key for each in same for key in each.fields}):
        (value, most), *rest = Counter(each.fields[key] for each in same if key in each.fields).most_common(2)
        fields[key] = "" if rest and rest[0][1] == most else value
    origin = next(origin for origin in _ORIGINS_BY_PRIORITY if any(each.origin == origin for each in same))
    return build_annotation(texts, same[0].place, same[0].entity_class_id, fields, origin)


def list_adjudications_since_vote(adjudication: Round) -> list[Round]:
    """Return this adjudication and those that it corrects. The last one began with the annotators' vote."""
    rounds = [adjudication]
    while (earlier := rounds[-1].adjudicates) and earlier.adjudicates_id:
        rounds.append(earlier)
    return rounds


def load_ballots(workspace: Workspace, position: int) -> list[AnnotatorBallot]:
    """Return the ballots on one document. The list is empty unless the round is an adjudication."""
    if workspace.round.adjudicates_id is None:
        return []
    workspaces = list(get_adjudicated_workspaces(list_adjudications_since_vote(workspace.round)[-1]))
    here = {"workspace__in": workspaces, "position": position}
    rows = list(Annotation.objects.filter(**here).order_by("section", "start", "end"))
    efforts = {state.workspace_id: state.total_effort for state in DocumentState.objects.filter(**here)}
    return [build_ballot(x, [row for row in rows if row.workspace_id == x.pk], efforts.get(x.pk)) for x in workspaces]


def load_batch_ballots(
    workspaces: Iterable[Workspace], batch: Sequence[ProjectDocument]
) -> list[list[AnnotatorBallot]]:
    """Return the ballots on each document of a batch."""
    work = [(each, group_by_position(each.annotations.all(), batch), load_efforts(each, batch)) for each in workspaces]
    return [
        [build_ballot(each, rows[document.position], efforts.get(document.position)) for each, rows, efforts in work]
        for document in batch
    ]


def load_efforts(workspace: Workspace, batch: Sequence[ProjectDocument]) -> dict[int, Effort]:
    states = workspace.document_states.filter(position__range=(batch[0].position, batch[-1].position))
    return {each.position: each.total_effort for each in states}


def filter_proposers(ballots: Sequence[AnnotatorBallot]) -> list[AnnotatorBallot]:
    """Keep the ballots of those who vote on the document or did any work on it."""
    return [each for each in ballots if each.effort or has_vote(each, ballots)]
