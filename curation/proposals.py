"""What the annotators of a closed round made of one document, for its adjudicator."""

from collections.abc import Sequence

from curation.models import Annotation, Sheet, Workspace
from curation.voting import Ballot, ballot_of, counts, electorate


def ballots_for(workspace: Workspace, position: int) -> list[Ballot]:
    """Only an adjudication has any."""
    if workspace.round.adjudicates_id is None:
        return []
    rivals = list(electorate(workspace.round))
    here = {"workspace__in": rivals, "position": position}
    rows = list(Annotation.objects.filter(**here).order_by("section", "start", "end"))
    efforts = {sheet.workspace_id: sheet.standing for sheet in Sheet.objects.filter(**here)}
    return [ballot_of(x, [row for row in rows if row.workspace_id == x.pk], efforts.get(x.pk)) for x in rivals]


def proposing(ballots: Sequence[Ballot]) -> list[Ballot]:
    """Those who vote on the document or had a hand in it."""
    return [each for each in ballots if each.effort or counts(each, ballots)]
