"""Tests of reading and writing published corpora."""

import pytest
from bioc import biocjson, biocxml
from lxml import etree

from textmining.files.corpus import load_corpus, serialise_annotations
from textmining.files.loader import load
from textmining.files.sources import Upload
from textmining.files.writer import write
from textmining.model import FormatError


def sizes(collection):
    documents = collection.documents
    return len(documents), sum(len(each.mentions) for each in documents), sum(len(each.relations) for each in documents)


def test_bc5cdr_is_the_same_as_pubtator_and_as_bioc(corpora):
    def outline(collection):
        return {
            each.id: (
                [section.text for section in each.sections],
                {(m.section, m.spans[0][0], m.spans[-1][1], m.type) for m in each.mentions if not m.is_part},
                [(relation.type, relation.arguments) for relation in each.relations],
            )
            for each in collection.documents
        }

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


def test_every_file_loads_or_is_named_for_what_it_is(corpora):
    refused = {}
    for path in corpora.rglob("*"):
        try:
            # The two largest have a test of their own.
            assert path.is_dir() or path.name.startswith("CDR_") or load(path).documents
        except FormatError as error:
            refused[path.name] = error.message.partition(",")[0]

    assert refused == {"BioC.dtd": "this is a DTD", "CTD_diseases_excerpt.tsv": "this is a CTD vocabulary"}


def test_bionlp_is_written_back_line_for_line_by_way_of_bioc_and_pubannotation(corpora):
    def lines(text):
        return sorted(line.split() for line in text.splitlines())

    collection = load_corpus(corpora / "bionlp09")
    documents = collection.documents
    assert [sum(len(getattr(each, layer)) for each in documents) for layer in ("events", "modifications")] == [608, 70]
    assert (len(documents), sum(bool(each.equivalences) for each in documents), collection.problems) == (50, 17, [])

    for format in ("bioc-xml", "pubannotation"):
        collection = load(Upload("file", write(collection, format).data))
    written = write(collection, "standoff")

    assert {name: lines(text) for name, text in written.content.items()} == {
        path.name: lines(path.read_text()) for path in (corpora / "bionlp09").glob("*.*")
    }


def test_bc5cdr_composite_mentions_become_pubtators_seventh_column(corpora):
    def lines(text):
        return {line.rstrip("\t") for line in text.splitlines() if line.startswith("2339463\t")}

    folder = corpora / "bc5cdr"
    text = (folder / "CDR_DevelopmentSet.BioC.xml").read_text()
    start = text.index("<document>\n<id>2339463<")
    one = text[start : text.index("</document>", start)] + "</document>"

    written = write(load(Upload("file", one.encode())), "pubtator")

    assert lines(written.content) == lines((folder / "CDR_DevelopmentSet.PubTator.txt").read_text())
    assert "D020225|D020227\tsagittal sinus thrombosis|left" in written.content


def test_our_bioc_obeys_the_dtd_and_keeps_every_example(corpora):
    dtd = etree.DTD(corpora / "bc5cdr" / "BioC.dtd")
    for path in (corpora / "formats").glob("bioc_*/*"):
        source = load(path)

        as_xml, as_json = write(source, "bioc-xml"), write(source, "bioc-json")

        assert dtd.validate(etree.fromstring(as_xml.data)) and as_xml.problems == as_json.problems == []
        again = load(Upload("file", biocxml.dumps(biocjson.loads(as_json.content)).encode()))
        assert [(each.sections, serialise_annotations(each)["mentions"]) for each in again.documents] == [
            (each.sections, serialise_annotations(each)["mentions"]) for each in source.documents
        ]


def test_the_cdr_kits_misplaced_passages_are_corrected(corpora):
    def spans(name):
        documents = load(corpora.parent / "oracles" / "mentions" / "cdr_sample" / name).documents
        return {(each.id, m.section, m.spans[0][0]) for each in documents for m in each.mentions if not m.is_part}

    assert spans("gold.bioc.xml") == spans("gold.pubtator.txt")
