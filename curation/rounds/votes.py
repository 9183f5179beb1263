"""Merges the annotators' work on a document by vote, for an adjudication."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import QuerySet

from curation.annotations.rules import Place, Rules
from curation.annotations.store import annotation_at
from curation.batches import by_position
from curation.models import Annotation, DocumentState, Effort, Origin, ProjectDocument, Round, Workspace

VOTES = {
    "majority": "What more than half annotated",
    "all": "What all annotated",
    "any": "What anybody annotated",
}
_CLOSEST_TO_A_PERSON = (Origin.MANUAL, Origin.SEMI_AUTOMATIC, Origin.AUTOMATIC)


class Ballot(NamedTuple):
    """One annotator's work on one document."""

    name: str
    annotations: Sequence[Annotation]
    effort: Effort
    blank: bool  # Nothing was ever written to the workspace.


class Verdict(NamedTuple):
    kept: list[Annotation]
    refused: list[tuple[Annotation, str]]  # These won the vote, but break a rule.
    settled: bool  # There is nothing for the adjudicator to decide.


def electorate(adjudication: Round) -> QuerySet[Workspace]:
    """Return the workspaces of the round that is being adjudicated."""
    return Workspace.objects.filter(round=adjudication.adjudicates_id).select_related("annotator")


def ballot_of(workspace: Workspace, annotations: Sequence[Annotation], effort: Effort | None) -> Ballot:
    return Ballot(workspace.name, annotations, effort or Effort.NONE, blank=not workspace.revision)


def most_effort(ballots: Sequence[Ballot]) -> Effort:
    return max((each.effort for each in ballots), default=Effort.NONE)


def counts(ballot: Ballot, among: Sequence[Ballot]) -> bool:
    """Only those who did most with the document vote, so an unread copy never outvotes a person."""
    return not ballot.blank and ballot.effort == most_effort(among)


def vote(ballots: Sequence[Ballot], rule: str, rules: Rules, texts: Sequence[str]) -> Verdict:
    """If the rules allow only one of two winners, the one with more votes stays, or else the longer one."""
    voters = [each for each in ballots if counts(each, ballots)]
    needed = {"majority": len(voters) // 2 + 1, "all": len(voters), "any": 1}[rule]
    votes: dict[tuple[Place, int], list[Annotation]] = {}
    for annotation in (each for ballot in voters for each in ballot.annotations):
        votes.setdefault((annotation.place, annotation.entity_class_id), []).append(annotation)
    ranked = sorted(votes, key=lambda key: (-len(votes[key]), key[0].start - key[0].end, key))
    winners = [_merged(votes[key], texts) for key in ranked if len(votes[key]) >= needed]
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
    return Verdict(kept, refused, most_effort(ballots) == Effort.DONE and unanimous and not (unheard or refused))


def _merged(same: Sequence[Annotation], texts: Sequence[str]) -> Annotation:
    """Each field gets the value given most often. A tie leaves it empty."""
    fields = {}
    for key in sorted({key for each in same for key in each.fields}):
        (value, most), *rest = Counter(each.fields[key] for each in same if key in each.fields).most_common(2)
        fields[key] = "" if rest and rest[0][1] == most else value
    origin = next(origin for origin in _CLOSEST_TO_A_PERSON if any(each.origin == origin for each in same))
    return annotation_at(texts, same[0].place, same[0].entity_class_id, fields, origin)


def adjudications_since_vote(adjudication: Round) -> list[Round]:
    """Return this adjudication and those that it corrects. The last one began with the annotators' vote."""
    rounds = [adjudication]
    while (earlier := rounds[-1].adjudicates) and earlier.adjudicates_id:
        rounds.append(earlier)
    return rounds


def ballots_for(workspace: Workspace, position: int) -> list[Ballot]:
    """Return the ballots on one document. The list is empty unless the round is an adjudication."""
    if workspace.round.adjudicates_id is None:
        return []
    workspaces = list(electorate(adjudications_since_vote(workspace.round)[-1]))
    here = {"workspace__in": workspaces, "position": position}
    rows = list(Annotation.objects.filter(**here).order_by("section", "start", "end"))
    efforts = {state.workspace_id: state.total_effort for state in DocumentState.objects.filter(**here)}
    return [ballot_of(x, [row for row in rows if row.workspace_id == x.pk], efforts.get(x.pk)) for x in workspaces]


def ballots_in(workspaces: Iterable[Workspace], batch: Sequence[ProjectDocument]) -> list[list[Ballot]]:
    """Return the ballots on each document of a batch."""
    work = [(each, by_position(each.annotations.all(), batch), efforts_in(each, batch)) for each in workspaces]
    return [
        [ballot_of(each, rows[document.position], efforts.get(document.position)) for each, rows, efforts in work]
        for document in batch
    ]


def efforts_in(workspace: Workspace, batch: Sequence[ProjectDocument]) -> dict[int, Effort]:
    states = workspace.document_states.filter(position__range=(batch[0].position, batch[-1].position))
    return {each.position: each.total_effort for each in states}


def proposing(ballots: Sequence[Ballot]) -> list[Ballot]:
    """Keep the ballots of those who vote on the document or did any work on it."""
    return [each for each in ballots if each.effort or counts(each, ballots)]
