"""Warns when a gold holds annotations that a task kind does not score, since the wrong kind may have been chosen."""

from collections.abc import Sequence

from msgspec.structs import replace

from textmining.model import Document, Problem
from textmining.tasks import get_kind
from textmining.tasks.base import Layer


def warn_of_unscored_layers(kind: str, gold: Sequence[Document], given: Sequence[str] = ()) -> list[Problem]:
    task_kind = get_kind(kind)
    mentions = [mention for document in gold for mention in document.mentions if not mention.given]
    counts = {
        layer.value: sum(len(getattr(document, layer)) for document in gold)
        for layer in (Layer.RELATIONS, Layer.EVENTS, Layer.LABELS)
        if layer != task_kind.layer
    }
    # Relations and events are made of mentions, so only a kind that scores labels ignores them.
    if task_kind.layer == Layer.LABELS and Layer.MENTIONS not in given:
        counts["mentions"] = len(mentions)
    if task_kind.layer == Layer.MENTIONS and not task_kind.needs_identifiers:
        linked = [mention for mention in mentions if mention.identifiers]
        # A plug-in's own key may compare them.
        if linked and task_kind.key(linked[0]) == task_kind.key(replace(linked[0], identifiers=["another"])):
            counts["identifiers of mentions"] = len(linked)
    found = " and ".join(f"{name} ({count:,})" for name, count in counts.items() if count)
    return [Problem("", f"The gold also has {found}, which a task of the kind {kind} does not score.")] if found else []
