"""Unlabelled text that matches one of the same workspace's manual annotations, ignoring case.

Suggestions have no rows until the round closes: they follow from the senses, so a save never searches the corpus.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from common.chunks import chunks
from curation.annotations.rules import Place, Rules, fold, is_whole
from curation.annotations.store import annotation_at
from curation.annotations.term_index import keys_in
from curation.batches import batches, by_position
from curation.models import Annotation, LexiconEntry, Origin, ProjectDocument, Round, Workspace

SensesUnder = Callable[[Sequence[str]], Iterable[LexiconEntry]]


def has_suggestions(workspace: Workspace) -> bool:
    return workspace.round.suggests and workspace.round.state in (Round.State.OPEN, Round.State.CLOSING)


def suggestions_for(
    workspace: Workspace, position: int, texts: Sequence[str], annotations: Iterable[Annotation]
) -> list[Annotation]:
    """One document's, unsaved and in reading order, given its sections' texts and its annotations."""
    if not has_suggestions(workspace):
        return []

    def senses_under(keys: Sequence[str]) -> list[LexiconEntry]:
        return [sense for some in chunks(keys, 10_000) for sense in workspace.lexicon.filter(key__in=some)]

    rejected = [each.place for each in workspace.rejections.filter(position=position)]
    return suggest(workspace.round.project.rules, texts, [each.place for each in annotations], rejected, senses_under)


def suggest(
    rules: Rules, texts: Sequence[str], labelled: Iterable[Place], rejected: Sequence[Place], senses_under: SensesUnder
) -> list[Annotation]:
    """The longest match wins, then the sense used most. A term matches inside words only if it was annotated there."""
    folded = [fold(text) for text in texts]
    starts = [keys_in(text, fragments=rules.partial_words) for text in folded]
    matches = [
        (Place(section, start, start + len(sense.term)), sense)
        for sense in senses_under(sorted({key for each in starts for key in each}))
        for section, text in enumerate(folded)
        for start in starts[section].get(sense.key, ())
        if text.startswith(sense.term, start)
    ]
    matches.sort(key=lambda match: (-len(match[1].term), match[0], -match[1].count, match[1].pk))
    taken = [bytearray(len(text)) for text in texts]

    def take(place: Place) -> None:
        taken[place.section][place.start : place.end] = b"\1" * (place.end - place.start)

    for place in labelled:
        take(place)
    found = []
    for place, sense in matches:
        section, start, end = place
        if any(taken[section][start:end]) or not (sense.fragment or is_whole(texts[section], start, end)):
            continue
        if any(each.section == section and each.start <= start and end <= each.end for each in rejected):
            continue
        suggestion = annotation_at(texts, place, sense.entity_class_id, sense.fields, Origin.AUTOMATIC)
        if not rules.objection(texts, suggestion, ()):
            take(place)
            found.append(suggestion)
    return sorted(found, key=lambda each: each.place)


def all_suggestions(workspace: Workspace) -> Iterator[tuple[ProjectDocument, list[Annotation]]]:
    """Every document in order, with its suggestions. Nothing, if the workspace can have none."""
    project, senses = workspace.round.project, defaultdict(list)
    for sense in workspace.lexicon.all() if has_suggestions(workspace) else ():
        senses[sense.key].append(sense)

    def senses_under(keys: Sequence[str]) -> list[LexiconEntry]:
        return [sense for key in keys for sense in senses.get(key, ())]

    for batch in batches(project) if senses else ():
        labelled = by_position(workspace.annotations.only("workspace", "position", *Place._fields), batch)
        rejected = by_position(workspace.rejections.all(), batch)
        for each in batch:
            places = [[row.place for row in rows[each.position]] for rows in (labelled, rejected)]
            yield each, suggest(project.rules, each.texts, places[0], places[1], senses_under)
