"""The API route for a live server's quality scores."""

from datetime import datetime

from django.urls import path
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import get_user
from common.tables import Column
from evaluation.api.schema import ResultsView, build_fields, build_rows_serializer
from evaluation.leaderboard.columns import get_columns
from evaluation.live.server_quality import list_server_scores
from servers.access import open_entry

_HEADING = [
    Column("blind", "Blind", bool, definition="Scores on blinded gold are left out until they are published."),
    Column("recounting", "Recounting", bool, definition="A new gold or a voided period does not show yet."),
]
_COLUMNS = [
    *(Column(name, name.capitalize()) for name in ("phase", "task", "kind")),
    Column("corpus", "Corpus", definition="Set if the row is of one corpus."),
    Column("gold_version", "Gold version", int),
    Column("version", "Version", definition="Set if the row is of one version of the server."),
    Column("version_since", "Since", datetime),
    *get_columns("scored_on measure score precision recall f1 coverage scored_documents provisional"),
    Column("answered_documents", "Answered", int),
    Column("shared_documents", "Shared", int, definition="Documents that the version before it also had."),
    Column("change", "Change", float, definition="In the score, from the version before it, on those documents."),
    Column("scored_at", "Scored at", datetime),
    Column("report", "Report", int, definition="The id of its report, if you may read it."),
]


class QualityView(ResultsView):
    @extend_schema(
        responses=inline_serializer(
            "Quality", build_fields(_HEADING) | {"results": build_rows_serializer("LiveScore", _COLUMNS)}
        )
    )
    def get(self, request: Request, slug: str, entry_id: int) -> Response:
        """A server's quality in each phase: in whole, by corpus and by version."""
        return Response(list_server_scores(user := get_user(request), open_entry(user, slug, entry_id)))


urlpatterns = [
    path("challenges/<slug:slug>/servers/<int:entry_id>/quality/", QualityView.as_view(), name="api-server-quality")
]
