"""Creates a curation project for the permission tests, with one closed round and one open round."""

from curation.models import Round
from tests.curation.factories import annotate, make_project, open_round


def add_sample_project(name):
    texts = [("Aspirin", f"planted-curated-text {name} aspirin")]
    project = make_project(texts, ["member@example.org"], "organizer@example.org")
    project.name = project.guidelines = name
    project.save()
    project.classes.create(name=name, colour="#000000")
    [closed], [current] = open_round(project), open_round(project)
    annotate(closed, 0, "Aspirin", MeSH=name)
    annotate(current, 0, "Aspirin", name, MeSH=name)
    Round.objects.filter(pk=closed.round_id).update(state="closed")
    closed.round.workspaces.update(writable=False)
    return {
        "project_id": project.pk,
        "round_number": 2,
        "workspace_id": current.pk,
        "number": 1,
        "operation_id": current.operations.create(kind="delete", term=name, state="applied").pk,
        "class_id": project.classes.last().pk,
        "field_id": project.extra_fields.get().pk,
        "annotator_id": current.annotator_id,
        "manager_id": project.managers.get().pk,
        "job_id": project.jobs.create(kind="import", state="failed", error="planted-import-error").pk,
    }
