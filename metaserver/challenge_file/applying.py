"""All or nothing, without holding the database while a corpus is imported."""

from pathlib import Path

from django.db import transaction

from documents.formats import READERS
from documents.formats.corpus import load_corpus
from documents.formats.model import Collection, FormatError
from documents.importing import Imported, import_corpus
from documents.models import Corpus
from documents.providers import PROVIDERS
from metaserver.challenge_file import schema
from metaserver.challenge_file.schema import ChallengeFileError, key_of
from metaserver.challenge_file.storing import Applied, Store

MAX_WARNINGS_A_CORPUS = 20


def apply_file(path: Path) -> Applied:
    file = schema.read(path)
    _rehearse(file)
    collections = {table.slug: _load(table, path.parent) for table in file.corpora}
    # Imported documents are served to nobody until a window uses them.
    corpora = {table.slug: import_corpus(collections[table.slug], table.provider.lower()) for table in file.corpora}
    with transaction.atomic():
        applied = Store(file, corpora).write()
    for slug, imported in corpora.items():
        problems = [*imported.problems, *collections[slug].problems]
        applied.warnings += map(str, problems[:MAX_WARNINGS_A_CORPUS])
        if len(problems) > MAX_WARNINGS_A_CORPUS:
            applied.warnings.append(f"corpus {slug} has {len(problems) - MAX_WARNINGS_A_CORPUS:,} more warnings.")
    return applied


@transaction.atomic
def _rehearse(file: schema.ChallengeFile) -> None:
    """Find every fault of the file itself before an import can take a document id."""
    stand_in = Imported(Corpus.objects.create(size=0), None, [])
    Store(file, {table.slug: stand_in for table in file.corpora}).write()
    transaction.set_rollback(True)


def _load(table: schema.CorpusTable, folder: Path) -> Collection:
    format = table.format and table.format.lower()
    for key, value, allowed in (("provider", table.provider.lower(), PROVIDERS), ("format", format, READERS)):
        if value is not None and value not in allowed:
            raise ChallengeFileError(key_of(table, key), f"{value!r} is not one of: {', '.join(allowed)}.")
    try:
        return load_corpus(folder / table.path, folder / table.gold if table.gold else None, format)
    except FormatError as error:
        raise ChallengeFileError(table.place, str(error)) from None
