"""All or nothing, without holding the database while a corpus is imported."""

from pathlib import Path

from django.db import transaction

from documents.formats import READERS
from documents.formats.corpus import load_corpus, with_gold
from documents.formats.model import Collection, FormatError
from documents.importing import Imported, import_corpus, unwatched
from documents.models import Corpus, CorpusImport, Dataset
from documents.pmids import read_pmid_file
from documents.providers import PROVIDERS
from metaserver.challenge_file import schema
from metaserver.challenge_file.schema import ChallengeFileError, key_of
from metaserver.challenge_file.storing import Applied, Loaded, Store
from metaserver.organizing import corpora
from servers import eutils

MAX_WARNINGS_A_CORPUS = 20


def apply_file(path: Path) -> Applied:
    file = schema.read(path)
    _rehearse(file)
    read = {table.slug: _read(file, table, path.parent) for table in file.corpora}
    loaded = {}
    for table in file.corpora:
        content, pmids = read[table.slug]
        if isinstance(content, Dataset):
            loaded[table.slug] = Loaded(Imported(content.corpus, content.gold, []), {}, pmids)
        else:
            # Imported documents are served to nobody until a window uses them.
            imported = import_corpus(content, table.served_by)
            report = corpora.report(content, [*imported.problems, *content.problems])
            loaded[table.slug] = Loaded(imported, report, pmids)
    with transaction.atomic():
        applied = Store(file, loaded).write()
    for slug, (_, report, _) in loaded.items():
        applied.warnings += report.get("warnings", [])[:MAX_WARNINGS_A_CORPUS]
        if (more := report.get("warning_count", 0) - MAX_WARNINGS_A_CORPUS) > 0:
            applied.warnings.append(f"corpus {slug} has {more:,} more warnings.")
    return applied


@transaction.atomic
def _rehearse(file: schema.ChallengeFile) -> None:
    """Find every fault of the file itself before an import can take a document id."""
    stand_in = Loaded(Imported(Corpus.objects.create(size=0), None, []), {}, [])
    Store(file, {table.slug: stand_in for table in file.corpora}).write()
    transaction.set_rollback(True)


def _read(
    file: schema.ChallengeFile, table: schema.CorpusTable, folder: Path
) -> tuple[Collection | Dataset, list[str]]:
    format = table.format and table.format.lower()
    for key, value, allowed in (("provider", table.served_by, PROVIDERS), ("format", format, READERS)):
        if value is not None and value not in allowed:
            raise ChallengeFileError(key_of(table, key), f"{value!r} is not one of: {', '.join(allowed)}.")
    if bool(table.path) == bool(table.pmids):
        raise ChallengeFileError(table.place, "give path or pmids, not both." if table.path else "path is missing.")
    gold = folder / table.gold if table.gold else None
    try:
        if table.path:
            return load_corpus(folder / table.path, gold, format), []
        pmids, problems = read_pmid_file(folder / table.pmids)
        if not gold and (dataset := _fetched_before(file, table, pmids)):
            return dataset, pmids
        collection = with_gold(eutils.fetch(pmids, unwatched), gold)
    except FormatError as error:
        raise ChallengeFileError(table.place, str(error)) from None
    collection.problems += problems
    return collection, pmids


def _fetched_before(file: schema.ChallengeFile, table: schema.CorpusTable, pmids: list[str]) -> Dataset | None:
    """PubMed revises its records, and applying a file again must change nothing."""
    named = {"task__challenge__slug": file.slug, "slug": table.slug}
    last = CorpusImport.objects.filter(state=CorpusImport.State.DONE, **named).order_by("finished_at").last()
    same = last and (last.pmids, last.provider) == (pmids, table.served_by)
    return Dataset.objects.filter(gold=None, **named).first() if same else None
