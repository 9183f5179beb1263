"""What the annotators of a closed round made of one document, for its adjudicator."""

from collections.abc import Iterable, Sequence

from curation.batches import by_position
from curation.models import Annotation, Effort, ProjectDocument, Round, Sheet, Workspace
from curation.rounds.votes import Ballot, ballot_of, counts, electorate


def adjudications_since_vote(adjudication: Round) -> list[Round]:
    """This one, then those that it corrects. The last began with the annotators' vote."""
    rounds = [adjudication]
    while (earlier := rounds[-1].adjudicates) and earlier.adjudicates_id:
        rounds.append(earlier)
    return rounds


def ballots_for(workspace: Workspace, position: int) -> list[Ballot]:
    """Only an adjudication has any."""
    if workspace.round.adjudicates_id is None:
        return []
    rivals = list(electorate(adjudications_since_vote(workspace.round)[-1]))
    here = {"workspace__in": rivals, "position": position}
    rows = list(Annotation.objects.filter(**here).order_by("section", "start", "end"))
    efforts = {sheet.workspace_id: sheet.standing for sheet in Sheet.objects.filter(**here)}
    return [ballot_of(x, [row for row in rows if row.workspace_id == x.pk], efforts.get(x.pk)) for x in rivals]


def ballots_in(rivals: Iterable[Workspace], batch: Sequence[ProjectDocument]) -> list[list[Ballot]]:
    """The ballots on each document of a batch."""
    work = [(each, by_position(each.annotations.all(), batch), efforts_in(each, batch)) for each in rivals]
    return [
        [ballot_of(each, rows[document.position], efforts.get(document.position)) for each, rows, efforts in work]
        for document in batch
    ]


def efforts_in(workspace: Workspace, batch: Sequence[ProjectDocument]) -> dict[int, Effort]:
    sheets = workspace.sheets.filter(position__range=(batch[0].position, batch[-1].position))
    return {each.position: each.standing for each in sheets}


def proposing(ballots: Sequence[Ballot]) -> list[Ballot]:
    """Those who vote on the document or had a hand in it."""
    return [each for each in ballots if each.effort or counts(each, ballots)]
