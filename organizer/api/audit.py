"""The API route that lists a challenge's audit log."""

from django.db.models import QuerySet
from django.urls import path
from django_filters import rest_framework as filters

from challenges.audit import audit_events_visible_to
from challenges.models import AuditEvent, User
from common.periods import PeriodBoundFilter, PeriodFilterForm
from organizer.api.common import OrganizerViewSet, RowSerializer


class AuditEventSerializer(RowSerializer):
    class Meta:
        model = AuditEvent
        fields = ("id", "at", "actor", "via", "action", "kind", "subject", "reason", "changes")


class AuditFilter(filters.FilterSet):
    since = PeriodBoundFilter("at", "gte")
    until = PeriodBoundFilter("at", "lt", closing=True)

    class Meta:
        model = AuditEvent
        fields = ("actor", "via", "action", "kind", "subject")
        form = PeriodFilterForm


class AuditLog(OrganizerViewSet):
    """Every change to the challenge, latest first."""

    serializer_class, filterset_class = AuditEventSerializer, AuditFilter

    def visible(self, user: User) -> QuerySet[AuditEvent]:
        return audit_events_visible_to(user).filter(challenge=self.challenge)


urlpatterns = [path("challenges/<slug:slug>/audit/", AuditLog.as_view({"get": "list"}), name="api-audit-log")]
