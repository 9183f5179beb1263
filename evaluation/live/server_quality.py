"""Lists one server's scores by phase, dataset and version, for its page and the API."""

from typing import Any

from challenges.access import is_organizer_of
from challenges.models import User
from evaluation.live.parts import DATASET, PROVIDER, VERSION
from evaluation.live.standings import is_provisional
from evaluation.live.visible_scores import LiveScoreReader
from evaluation.reports.access import reports_visible_to
from servers.models import Entry


def list_server_scores(user: User, entry: Entry) -> dict[str, Any]:
    """In each phase, a task's whole score comes first, followed by those of its datasets and versions."""
    reader = LiveScoreReader(entry.challenge, user, is_organizer_of(user, entry.challenge))
    phases = {phase.pk: phase for phase in entry.challenge.phases.order_by("-starts_at", "pk")}
    versions = {f"{VERSION}{version.pk}": version for version in entry.server.versions.order_by("pk")}
    datasets = {f"{DATASET}{id}": dataset for id, dataset in reader.datasets.items()}
    parts, order = ["", *datasets, *versions], list(phases)
    found = [each for each in reader.read_all_parts(entry.pk) if not each.part.startswith(PROVIDER)]
    found.sort(key=lambda each: (order.index(each.phase_id or 0), each.task.pk, each.kind, parts.index(each.part)))
    rows, recounting = [], reader.is_behind([entry.pk])
    provisional = {}
    for id in {each.phase_id or 0 for each in found}:
        provisional[id] = recounting or is_provisional(entry.challenge, phases[id], [entry.pk])
    for each in found:
        dataset, version = datasets.get(each.part), versions.get(each.part)
        reports = reports_visible_to(user, dataset).filter(entry=entry, phase=each.phase_id) if dataset else None
        rows.append(
            {
                "phase": phases[each.phase_id or 0].slug,
                "task": each.task.slug,
                "kind": each.kind,
                "corpus": dataset and dataset.slug,
                "gold_version": dataset and dataset.gold_version,
                "version": version and version.version,
                "version_since": version and version.created_at,
                **each.fields(),
                "answered_documents": each.headline["answered"],
                "shared_documents": each.headline["shared"],
                "change": each.headline["change"],
                "provisional": provisional[each.phase_id or 0],
                "scored_at": each.scored_at,
                "report": None if reports is None else reports.values_list("pk", flat=True).first(),
            }
        )
    return {"results": rows, "blind": reader.hides_some, "recounting": recounting}
