"""Merges the annotators' work by vote, and finds the disputes that the adjudicator has still to decide.

A dispute is a span and class that not every annotator marked with the same fields. It is open until the adjudicator
changes what the vote gave there, or marks the document done. An annotation that lacks the identifier which somebody
proposed is an open dispute in any case.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from curation.annotations.rules import AnnotationKey, AnnotationRules
from curation.annotations.store import AnnotationRow, build_annotation, group_by_position, read_batches
from curation.jobs import format_count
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
    done: bool  # There is nothing for the adjudicator to decide.


def get_highest_effort(ballots: Sequence[AnnotatorBallot]) -> Effort:
    return max((each.effort for each in ballots), default=Effort.NONE)


def has_vote(ballot: AnnotatorBallot, among: Sequence[AnnotatorBallot]) -> bool:
    """Only those who did most with the document vote, so that untouched annotations never outvote a person."""
    return not ballot.blank and ballot.effort == get_highest_effort(among)


def vote(ballots: Sequence[AnnotatorBallot], rule: str, rules: AnnotationRules, texts: Sequence[str]) -> VoteResult:
    """If the rules allow only one of two winners, the one with more votes stays, or else the longer one."""
    voters = [each for each in ballots if has_vote(each, ballots)]
    needed = {"majority": len(voters) // 2 + 1, "all": len(voters), "any": 1}[rule]
    votes: dict[AnnotationKey, list[Annotation]] = {}
    for annotation in (each for ballot in voters for each in ballot.annotations):
        votes.setdefault(annotation.key, []).append(annotation)
    ranked = sorted(votes, key=lambda key: (-len(votes[key]), key[0].start - key[0].end, key))
    winners = [_merge_annotations(votes[key], texts) for key in ranked if len(votes[key]) >= needed]
    kept, refused = rules.filter_allowed(texts, winners)
    unanimous = all(
        len(same) == len(voters) and all(each.fields == same[0].fields for each in same) for same in votes.values()
    )
    proposed_without_vote = any(
        each.origin != Origin.AUTOMATIC and each.key not in votes
        for ballot in ballots
        if ballot.effort
        for each in ballot.annotations
    )
    done = get_highest_effort(ballots) == Effort.DONE and unanimous and not (proposed_without_vote or refused)
    return VoteResult(kept, refused, done)


def _merge_annotations(same: Sequence[Annotation], texts: Sequence[str]) -> Annotation:
    """Each field gets the value given most often. A tie leaves it empty."""
    fields = {}
    for key in sorted({key for each in same for key in each.fields}):
        (value, most), *rest = Counter(each.fields[key] for each in same if key in each.fields).most_common(2)
        fields[key] = "" if rest and rest[0][1] == most else value
    origin = next(origin for origin in _ORIGINS_BY_PRIORITY if any(each.origin == origin for each in same))
    return build_annotation(texts, same[0].span, same[0].entity_class_id, fields, origin)


def _list_adjudications_since_vote(adjudication: Round) -> list[Round]:
    """Return this adjudication and those that it corrects. The last one began with the annotators' vote."""
    rounds = [adjudication]
    while (earlier := rounds[-1].adjudicates) and earlier.adjudicates_id:
        rounds.append(earlier)
    return rounds


def load_ballots(workspace: Workspace, position: int) -> list[AnnotatorBallot]:
    """Return the ballots on one document. The list is empty unless the round is an adjudication."""
    if workspace.round.adjudicates_id is None:
        return []
    return load_batch_ballots(_list_adjudications_since_vote(workspace.round)[-1], [position])[position]


def load_batch_ballots(adjudication: Round, positions: Sequence[int]) -> dict[int, list[AnnotatorBallot]]:
    """Return the ballots on consecutive documents, from the round that is being adjudicated."""
    workspaces = list(Workspace.objects.filter(round=adjudication.adjudicates_id).select_related("annotator"))
    within = {"workspace__in": workspaces, "position__range": (positions[0], positions[-1])}
    rows = defaultdict(list)
    for row in Annotation.objects.filter(**within).order_by("section", "start", "end"):
        rows[row.workspace_id, row.position].append(row)
    efforts = {(each.workspace_id, each.position): each.total_effort for each in DocumentState.objects.filter(**within)}

    def build_ballot(workspace: Workspace, position: int) -> AnnotatorBallot:
        effort = efforts.get((workspace.pk, position), Effort.NONE)
        return AnnotatorBallot(workspace.name, rows[workspace.pk, position], effort, blank=not workspace.revision)

    return {position: [build_ballot(each, position) for each in workspaces] for position in positions}


def filter_proposers(ballots: Sequence[AnnotatorBallot]) -> list[AnnotatorBallot]:
    """Keep the ballots of those who vote on the document or did any work on it."""
    return [each for each in ballots if each.effort or has_vote(each, ballots)]


def describe_voters(ballots: Sequence[AnnotatorBallot]) -> str:
    """Say who voted on one document, and who was left out."""
    if not get_highest_effort(ballots):
        return "No annotator worked on this document. What is marked or proposed was filled in for them."
    voters = ", ".join(each.name for each in ballots if has_vote(each, ballots))
    others = "; ".join(f"{each.name}, who {each.effort.label}" for each in ballots if not has_vote(each, ballots))
    is_edited = get_highest_effort(ballots) >= Effort.EDITED
    unedited_note = "" if is_edited else "No annotator worked on this document in that round. "
    left_out = f" Left out: {others}." if others else ""
    return f"{unedited_note}Voted: {voters}.{left_out}"


class VoterStatistics:
    """Counts, over all documents, how often each annotator was left out of the vote."""

    def __init__(self) -> None:
        self._left_out: defaultdict[str, Counter[Effort]] = defaultdict(Counter)
        self._unedited = 0

    def count(self, ballots: Sequence[AnnotatorBallot]) -> None:
        highest = get_highest_effort(ballots)
        if highest < Effort.EDITED:
            self._unedited += 1
        for each in ballots:
            if each.effort < highest:
                self._left_out[each.name][each.effort] += 1

    def list_warnings(self) -> list[str]:
        warnings = []
        if self._unedited:
            warnings.append(
                f"No annotator worked on {format_count(self._unedited, 'document')} in that round. "
                "Each starts from a vote among the copies as they stood, and is not marked done."
            )
        for name, efforts in sorted(self._left_out.items()):
            documents = format_count(efforts.total(), "document")
            reasons = ", ".join(f"{effort.label} ({number:,})" for effort, number in sorted(efforts.items()))
            warnings.append(f"{name} has no vote on {documents} that others did more with: {reasons}.")
        return warnings


def _find_batch_disputes(
    round: Round,
    batch: Sequence[ProjectDocument],
    annotations: Mapping[int, Sequence[Annotation | AnnotationRow]],
    ballots: Mapping[int, Sequence[AnnotatorBallot]],
) -> Iterator[set[AnnotationKey]]:
    """Yield the open disputes of each document. `annotations` and `ballots` are by document position."""
    rounds, identifier = _list_adjudications_since_vote(round), round.project.get_identifier_key()
    states = DocumentState.objects.filter(workspace__round__in=rounds, done=True, position__in=list(ballots))
    done, rule = set(states.values_list("position", flat=True)), rounds[-1].seed.get("vote", "majority")
    for document in batch:
        annotators = filter_proposers(ballots[document.position])
        proposed = defaultdict(list)
        for ballot in annotators:
            for key, fields in _index_fields(ballot.annotations).items():
                proposed[key].append(fields)
        current = _index_fields(annotations[document.position])
        found = {
            key
            for key, fields in current.items()
            if identifier not in fields and any(identifier in each for each in proposed.get(key, ()))
        }
        if document.position not in done:
            voted = _index_fields(vote(ballots[document.position], rule, round.project.rules, document.texts).kept)
            for key, versions in proposed.items():
                unanimous = versions.count(versions[0]) == len(annotators)
                if current.get(key) == voted.get(key) and not (unanimous and key in current):
                    found.add(key)
        yield found


def _index_fields(annotations: Sequence[Annotation | AnnotationRow]) -> dict[AnnotationKey, dict[str, str]]:
    return {each.key: each.fields for each in annotations}


def find_disputes(
    round: Round,
    document: ProjectDocument,
    annotations: Sequence[Annotation | AnnotationRow],
    ballots: Sequence[AnnotatorBallot],
) -> set[AnnotationKey]:
    """Return the open disputes of one document."""
    if not ballots:
        return set()
    return next(_find_batch_disputes(round, [document], {document.position: annotations}, {document.position: ballots}))


def count_disputes(workspace: Workspace) -> Iterator[tuple[int, int]]:
    """Yield the position of each document of an adjudication, with the number of its open disputes."""
    round = workspace.round
    if round.adjudicates_id is None:
        return
    for batch in read_batches(round.project):
        positions = [each.position for each in batch]
        ballots = load_batch_ballots(_list_adjudications_since_vote(round)[-1], positions)
        disputes = _find_batch_disputes(round, batch, group_by_position(workspace.annotations.all(), batch), ballots)
        yield from zip(positions, map(len, disputes), strict=True)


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
