"""Adds and removes a project's annotators and managers."""

from typing import NamedTuple

from django.core.exceptions import ValidationError

from challenges import invitations, mail, rate_limits
from challenges.api_tokens import hash_secret
from challenges.audit import Actor
from challenges.models import Invitation, User
from curation.access import get_blinded_datasets, may_create_projects
from curation.jobs import lock_project
from curation.models import Annotator, Project
from curation.rounds import control

MAX_ANNOTATORS = 50
INVITATIONS = rate_limits.Rate("invitations to annotators", 100, 3600)


class AddedAnnotator(NamedTuple):
    annotator: Annotator
    link: str | None = None
    mailed: bool = False


def add_annotator(project: Project, email: str, by: Actor) -> AddedAnnotator:
    """Invite an annotator, renew an invitation, or restore a removed annotator. Organizers need no invitation."""
    assert by.user
    email, link = email.strip().lower(), None
    Annotator(email=email).clean_fields(exclude=["project"])
    rate_limits.count_use(INVITATIONS, by.user.pk)
    with lock_project(project):
        user = User.objects.filter(email=email).first()
        if user:
            _require_no_competitor(project, user)
        annotator, is_new = project.annotators.get_or_create(email=email)
        if not is_new and annotator.standing == "active":
            raise ValidationError({"email": f"{email} is an annotator already."})
        if project.annotators.filter(active=True).exclude(pk=annotator.pk).count() >= MAX_ANNOTATORS:
            raise ValidationError(f"A project may have {MAX_ANNOTATORS} annotators at most.")
        earlier, annotator.invitation, annotator.active = annotator.invitation, None, True
        if not (user and may_create_projects(user)):
            link = invitations.invite(Invitation.Role.ANNOTATOR, email=email)
            annotator.invitation = Invitation.objects.get(digest=hash_secret(link.split("/")[-2]))
        annotator.save()
        if earlier:
            earlier.delete()
        control.add_to_open_round(annotator, by)
    if link is None:
        return AddedAnnotator(annotator)
    body = f"{by.email} invites you to annotate {project.name}. This link works once:\n\n{link}\n"
    return AddedAnnotator(annotator, link, mail.send(email, f"Annotate {project.name}", body))


def remove_annotator(annotator: Annotator) -> None:
    """Take away an annotator's access. Their work stays and still counts. One who did no work is deleted."""
    with lock_project(annotator.project):
        invitation, workspaces = annotator.invitation, annotator.workspaces.all()
        list(workspaces.select_for_update(no_key=True))
        if workspaces.exclude(round__state="open", revision=0, document_states=None, writable=True).exists():
            Annotator.objects.filter(pk=annotator.pk).update(active=False, invitation=None)
        else:
            annotator.delete()
        if invitation:
            invitation.delete()


def add_manager(project: Project, email: str) -> User:
    user = User.objects.filter(email=email.strip().lower()).first()
    if user is None or not may_create_projects(user):
        raise ValidationError({"email": "A manager must be an organizer, and no organizer has this address."})
    _require_no_competitor(project, user)
    project.managers.add(user)
    return user


def remove_manager(project: Project, user: User) -> None:
    with lock_project(project):
        if not project.managers.exclude(pk=user.pk).exists():
            raise ValidationError("A project keeps at least one manager. Add another first.")
        project.managers.remove(user)


def find_locked_out(project: Project) -> list[str]:
    """Return the addresses of the annotators who compete on one of the project's blinded datasets."""
    if not (blinded := list(project.datasets.filter(blinded=True).values_list("pk", flat=True))):
        return []
    users = User.objects.filter(email__in=project.annotators.filter(active=True).values("email")).exclude(teams=None)
    return [
        user.email for user in users.order_by("email") if get_blinded_datasets(user).filter(pk__in=blinded).exists()
    ]


def _require_no_competitor(project: Project, user: User) -> None:
    if dataset := get_blinded_datasets(user).filter(pk__in=project.datasets.all()).first():
        message = f"{user.email} competes on {dataset.slug}, which is blinded, and this project would reveal it."
        raise ValidationError({"email": message})
