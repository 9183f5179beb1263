import pytest

from documents.formats.model import Collection, Document, Mention, Relation, title_and_abstract
from documents.importing import import_corpus
from documents.models import Corpus
from documents.providers import SAMPLES
from documents.queries import served_texts

pytestmark = pytest.mark.django_db


def one(id="7", title="Aspirin", **markup):
    return Collection([Document(id, title_and_abstract(title, "5 µg"), **markup)])


def served(imported):
    return [member.document.served() for member in imported.corpus.members.order_by("position")]


def test_order_and_gold_are_kept_and_a_second_import_adds_nothing():
    markup = {
        "mentions": [Mention(0, [(0, 7)], "Aspirin", "Chemical", ["D1"])],
        "relations": [Relation("CID", [("", "D1")])],
    }
    ids = [str(number) for number in range(250, 0, -1)]
    collection = Collection([one(id, **markup).documents[0] for id in ids])

    first, again = import_corpus(collection, "patents"), import_corpus(collection, "patents")

    assert [text.id for text in served(first)] == ids
    assert (again.corpus, again.gold, Corpus.objects.count()) == (first.corpus, first.gold, 1)
    stored = first.gold.markups.get(document__served_id="7")
    assert stored.mentions == [
        {"section": 0, "spans": [[0, 7]], "text": "Aspirin", "type": "Chemical", "identifiers": ["D1"]}
    ]
    assert (stored.relations, stored.document.size) == ([{"type": "CID", "arguments": [["", "D1"]]}], 12)


def test_corrected_gold_is_a_new_version():
    imports = [import_corpus(one(mentions=[Mention(0, [(0, end)], "")]), "patents") for end in (6, 7)]

    assert [(each.corpus, each.gold.version) for each in imports] == [(imports[0].corpus, 1), (imports[0].corpus, 2)]


def test_a_clashing_id_is_served_under_an_alias():
    import_corpus(one(), "abstracts")

    clash, elsewhere = import_corpus(one(title="Codeine"), "abstracts"), import_corpus(one(title="Codeine"), "patents")

    [text] = served(clash)
    assert text.id.isdigit() and text.id != "7" and f"served as {text.id}" in clash.problems[0].message
    assert served_texts("abstracts", ["7"])["7"].title == "Aspirin"
    assert (served(elsewhere)[0].id, elsewhere.problems) == ("7", [])


@pytest.mark.parametrize("id", ["my file; 'x'", SAMPLES["pubmed"].id])
def test_an_unsafe_or_reserved_id_gets_an_alias(id):
    [text] = served(import_corpus(one(id), "pubmed"))

    assert text.id != id and text.id.replace("-", "").isalnum()
