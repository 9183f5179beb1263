"""Loads one document with all that the editor shows of it, at a cost that is the same in a project of any size."""

from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404

from challenges.models import User
from curation.access import workspaces_owned_by, workspaces_visible_to
from curation.annotations.suggestions import find_suggestions
from curation.editor.schema import ProjectSchema
from curation.models import DocumentState, ProjectDocument, Round, Workspace
from curation.rounds.disputes import AnnotationKey, find_disputes
from curation.rounds.vote_warnings import describe_voters
from curation.rounds.votes import AnnotatorBallot, filter_proposers, load_ballots

_NOT_OPEN = {
    Round.State.PREPARING.value: "This round is still being prepared.",
    Round.State.DISCARDING.value: "This round is being discarded.",
    Round.State.CLOSING.value: "This round is closing, so its annotations are frozen.",
    Round.State.CLOSED.value: "This round is closed, so its annotations are frozen.",
}


def get_workspace_or_404(user: User, workspace_id: int) -> Workspace:
    visible = workspaces_visible_to(user).select_related("round__project", "annotator")
    return get_object_or_404(visible.defer("round__project__guidelines"), pk=workspace_id)


def get_document_or_404(workspace: Workspace, number: int) -> ProjectDocument:
    """Documents are numbered from 1."""
    project = workspace.round.project
    if not 1 <= number <= project.size:
        raise Http404
    return project.documents.select_related("document").get(position=number - 1)


def is_owner(user: User, workspace: Workspace) -> bool:
    return workspaces_owned_by(user).filter(pk=workspace.pk).exists()


def get_read_only_reason(user: User, workspace: Workspace) -> str:
    if not workspace.writable:
        return _NOT_OPEN.get(workspace.round.state, "These annotations are frozen.")
    return "" if is_owner(user, workspace) else f"This is the work of {workspace.name}. Only they can change it."


def get_progress(workspace: Workspace, schema: ProjectSchema) -> dict[str, Any]:
    counts = dict(workspace.class_counts.values_list("entity_class", "count"))
    return {
        "documents": schema.project.size,
        "done": Workspace.objects.values_list("documents_done", flat=True).get(pk=workspace.pk),
        "counts": {name: counts.get(pk, 0) for pk, name in schema.classes.items()},
    }


def build_document_data(
    user: User, workspace: Workspace, document: ProjectDocument, *, by_id: bool = False
) -> dict[str, Any]:
    position = document.position
    while True:
        # A save between the two reads would pair one revision with another's annotations.
        state = get_document_state(workspace, position)
        annotations = list(workspace.annotations.filter(position=position))
        if get_document_state(workspace, position).revision == state.revision:
            break
    ballots = load_ballots(workspace, position)
    disputed = find_disputes(workspace, document, annotations, ballots)
    annotations += find_suggestions(workspace, position, document.texts, annotations)
    annotations.sort(key=lambda each: (each.section, each.start, -each.end, each.entity_class_id))
    proposed = filter_proposers(ballots)
    schema = ProjectSchema(workspace.round.project_id, by_id=by_id)
    return {
        "number": position + 1,
        "id": document.name,
        "sections": [{"kind": each["kind"], "text": each["text"]} for each in document.document.sections],
        "revision": state.revision,
        "done": state.done,
        "read_only": get_read_only_reason(user, workspace),
        "annotations": [schema.serialize(each) for each in annotations],
        "annotators": [each.name for each in proposed],
        "turnout": describe_voters(ballots) if workspace.round.is_vote else "",
        "proposals": _merge_proposals(proposed, disputed, schema),
        "names": schema.serialize_names(),
        "progress": get_progress(workspace, schema),
    }


def get_document_state(workspace: Workspace, position: int) -> DocumentState:
    return workspace.document_states.filter(position=position).first() or DocumentState(position=position)


def _merge_proposals(
    proposed: list[AnnotatorBallot], disputed: set[AnnotationKey], schema: ProjectSchema
) -> list[dict[str, Any]]:
    """Return one proposal for each span, class and set of fields. Those that more annotators made come first."""
    merged: dict[object, dict[str, Any]] = {}
    for ballot in proposed:
        for each in ballot.annotations:
            key = (each.place, each.entity_class_id)
            proposal = schema.serialize(each) | {"by": [], "disputed": key in disputed}
            merged.setdefault((key, frozenset(each.fields.items())), proposal)["by"].append(ballot.name)
    return sorted(merged.values(), key=lambda each: -len(each["by"]))
