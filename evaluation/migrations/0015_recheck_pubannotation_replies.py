"""Release 0.1.0 took a reply in another shape for an empty answer, and counted any span in range as verified."""

import json
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.db import migrations
from django.utils import timezone

from scheduler.results.body_compression import unpack

RESULT_KEYS = {"denotations", "tracks"}
OTHER_KEYS = {"text", "sourceid", "sourcedb", "source_url", "target", "project", "divid", "section", "namespaces"}
OTHER_KEYS |= {"blocks", "relations", "attributes", "modifications"}


def find_foreign_keys(compressed_body: bytes) -> list[str]:
    for _document, _topic, body, *_ in msgspec.msgpack.decode(unpack(compressed_body)):
        try:
            reply = json.loads(body)
        except ValueError:
            continue
        item = reply[0] if isinstance(reply, list) else reply
        if not RESULT_KEYS & item.keys() and (foreign := sorted(item.keys() - OTHER_KEYS)):
            return foreign
    return []


def recheck_replies(apps: Any, schema_editor: Any) -> None:
    requests, responses = (
        apps.get_model("scheduler", "Request").objects,
        apps.get_model("scheduler", "Response").objects,
    )
    accepted = responses.filter(format="pubannotation", verdict="accepted")
    entry_ids = set(accepted.values_list("request__entry", flat=True).distinct()) - {None}
    bodies = accepted.filter(raw_removed_at=None).values_list("pk", "request", "compressed_body").iterator(200)
    invalid = [(pk, request_id, keys) for pk, request_id, body in bodies if (keys := find_foreign_keys(body))]
    for pk, request_id, keys in invalid:
        detail = f'The reply has no "denotations", but it has {keys!a}.'[:500]
        responses.filter(pk=pk).update(verdict="unreadable", error=detail, reviewed=True)
        request = requests.filter(pk=request_id)
        request.update(failure="invalid_result", failure_detail=detail)
        no_answer = dict.fromkeys(("received_at", "response_time", "annotations", "flagged"))
        request.filter(outcome="answered").update(outcome="invalid", reason="invalid_result", **no_answer)
    recount, since = apps.get_model("evaluation", "Recount"), datetime.min.replace(tzinfo=UTC)
    recount.objects.bulk_create(recount(entry_id=id, since=since, until=timezone.now()) for id in sorted(entry_ids))


class Migration(migrations.Migration):
    dependencies = [("evaluation", "0014_recompute_rankings"), ("scheduler", "0011_trials_as_a_purpose")]
    operations = [migrations.RunPython(recheck_replies, migrations.RunPython.noop)]
