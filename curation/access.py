"""Who may see which project and whose work. Every page, route and export starts from these queries."""

from django.db.models import Q, QuerySet

from challenges.models import User
from curation.models import Annotator, Project, Round, Workspace


def may_create_projects(user: User) -> bool:
    return user.is_superuser or user.is_organizer or user.organized.exists()


def projects_managed_by(user: User) -> QuerySet[Project]:
    return Project.objects.all() if user.is_superuser else Project.objects.filter(pk__in=user.managed_projects.all())


def manages(user: User, project: Project) -> bool:
    return projects_managed_by(user).filter(pk=project.pk).exists()


def _as_annotator(user: User) -> QuerySet[Annotator]:
    return Annotator.objects.filter(email=user.email, active=True)


def projects_visible_to(user: User) -> QuerySet[Project]:
    return Project.objects.filter(Q(pk__in=projects_managed_by(user)) | Q(pk__in=_as_annotator(user).values("project")))


def rounds_visible_to(user: User) -> QuerySet[Round]:
    return Round.objects.filter(project__in=projects_visible_to(user))


def workspaces_visible_to(user: User) -> QuerySet[Workspace]:
    """Annotators see their own work, and a closed round whole unless they are annotating in another.

    Managers see everything, except the others' work in an unclosed round in which they annotate themselves.
    """
    own = Q(annotator__in=_as_annotator(user))
    at_work = Workspace.objects.filter(annotator__email=user.email).exclude(round__state=Round.State.CLOSED)
    managed = Q(round__project__in=projects_managed_by(user)) & ~Q(round__in=at_work.values("round"))
    resting = _as_annotator(user).exclude(project__in=at_work.values("round__project"))
    finished = Q(round__state=Round.State.CLOSED, round__project__in=resting.values("project"))
    return Workspace.objects.filter(own | managed | finished)


def workspaces_owned_by(user: User) -> QuerySet[Workspace]:
    """Those that the user may write to while they are `writable`. An adjudication belongs to the managers."""
    adjudicated = Q(annotator=None, round__project__in=projects_managed_by(user))
    return Workspace.objects.filter(Q(annotator__in=_as_annotator(user)) | adjudicated)
