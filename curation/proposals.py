"""What the annotators of a closed round made of one document, for its adjudicator."""

from curation.models import Annotation, Origin, Sheet, Workspace
from curation.voting import Ballot, counts, electorate


def proposals_for(workspace: Workspace, position: int) -> list[tuple[str, list[Annotation]]]:
    """The address and annotations of each who votes on the document or worked on it. Only an adjudication has any."""
    if workspace.round.adjudicates_id is None:
        return []
    rivals = list(electorate(workspace.round).select_related("annotator"))
    here = {"workspace__in": rivals, "position": position}
    rows = list(Annotation.objects.filter(**here).order_by("section", "start", "end"))
    done = set(Sheet.objects.filter(**here, done=True).values_list("workspace", flat=True))
    ballots = [Ballot([row for row in rows if row.workspace_id == each.pk], each.pk in done) for each in rivals]
    return [
        (rival.name, list(ballot.annotations))
        for rival, ballot in zip(rivals, ballots, strict=True)
        if counts(ballot, ballots) or any(each.origin != Origin.AUTOMATIC for each in ballot.annotations)
    ]
