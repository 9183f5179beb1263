"""What the annotators of a closed round made of one document, for its adjudicator."""

from curation.models import Annotation, Workspace


def proposals_for(workspace: Workspace, position: int) -> list[tuple[str, list[Annotation]]]:
    """Each annotator's address and annotations. Empty unless the workspace is an adjudication's."""
    if workspace.round.adjudicates_id is None:
        return []
    rivals = list(Workspace.objects.filter(round=workspace.round.adjudicates_id).select_related("annotator"))
    rows = list(Annotation.objects.filter(workspace__in=rivals, position=position).order_by("section", "start", "end"))
    return [(rival.name, [row for row in rows if row.workspace_id == rival.pk]) for rival in rivals]
