import pytest
from bioc import biocxml

from documents.formats.corpus import load_corpus


def sizes(collection):
    documents = collection.documents
    return len(documents), sum(len(each.mentions) for each in documents), sum(len(each.relations) for each in documents)


def test_bc5cdr_is_the_same_as_pubtator_and_as_bioc(corpora):
    def outline(collection):
        return {
            each.id: (
                [section.text for section in each.sections],
                {(m.section, m.spans[0][0], m.spans[-1][1], m.type) for m in each.mentions if not is_part(m)},
            )
            for each in collection.documents
        }

    def is_part(mention):
        return mention.attributes.get("CompositeRole") == "IndividualMention"

    pubtator = load_corpus(corpora / "bc5cdr" / "CDR_DevelopmentSet.PubTator.txt")
    bioc = load_corpus(corpora / "bc5cdr" / "CDR_DevelopmentSet.BioC.xml")

    assert (sizes(pubtator), pubtator.problems) == ((500, 9591, 1012), [])
    assert outline(bioc) == outline(pubtator)


def test_ncbi_disease(corpora):
    assert sizes(load_corpus(corpora / "ncbi_disease" / "NCBIdevelopset_corpus.txt")) == (100, 787, 0)


@pytest.mark.parametrize(
    "name",
    [
        "bc5cdr/CDR_DevelopmentSet.BioC.xml",
        "formats/bioc_xml/NCBIdevset-example.xml",
        "formats/bioc_xml/fulltext_PMC2613419.xml",
    ],
)
def test_our_bioc_reader_agrees_with_the_bioc_library(corpora, name):
    with (corpora / name).open("rb") as file:
        theirs = biocxml.load(file).documents

    ours = load_corpus(corpora / name).documents

    assert [(each.id, [s.text for s in each.sections], [m.text for m in each.mentions]) for each in ours] == [
        (each.id, [p.text or "" for p in each.passages], [a.text for p in each.passages for a in p.annotations])
        for each in theirs
    ]


@pytest.mark.parametrize("folder", ["bioc_json", "bioc_xml", "pubmed_xml"])
def test_every_example_of_a_format_is_recognised_and_has_text(corpora, folder):
    # The file of tokens holds annotations alone.
    loaded = [load_corpus(path) for path in (corpora / "formats" / folder).iterdir() if "tokens" not in path.name]

    assert {each.format for each in loaded} == {folder.replace("_", "-")}
    assert all(any(section.text for section in document.sections) for each in loaded for document in each.documents)
