"""Tests of loading a corpus from the common formats."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textmining.files import loader
from textmining.files.corpus import attach_annotations, load_corpus, load_texts
from textmining.model import FormatError

TITLE, ABSTRACT = 'Aspirin, "low" dose', "5 µg eased asthma; pain too."
CLEAN = [
    ("7", [TITLE, ABSTRACT], [(0, [(0, 7)], "Aspirin", "Chemical", ["D1"]), (1, [(11, 17)], "asthma", "Disease", [])])
]
PUBTATOR = f"7|t|{TITLE}\n7|a|{ABSTRACT}\n7\t0\t7\tAspirin\tChemical\tD1\n7\t31\t37\tasthma\tDisease\n"
TEXTS = f"7\t{TITLE}\t{ABSTRACT}\n"
GOLD = "7\tT\t0\t7\tAspirin\tChemical\tD1\n7\tA\t11\t17\tasthma\tDisease\n"


def bioc_xml(asthma_at=31):
    return f"""<?xml version="1.0"?><!DOCTYPE collection SYSTEM "BioC.dtd"><collection><document><id>7</id>
    <passage><offset>0</offset><text>{TITLE}</text><annotation><infon key="type">Chemical</infon>
    <infon key="MESH">D1</infon><location offset="0" length="7"/><text>Aspirin</text></annotation></passage>
    <passage><offset>20</offset><text>{ABSTRACT}</text><annotation><infon key="type">Disease</infon>
    <location offset="{asthma_at}" length="6"/><text>asthma</text></annotation></passage></document></collection>"""


def bioc_json():
    def passage(offset, text, start, word, **infons):
        annotation = {"infons": infons, "text": word, "locations": [{"offset": start, "length": len(word)}]}
        return {"offset": offset, "text": text, "annotations": [annotation]}

    title = passage(0, TITLE, 0, "Aspirin", type="Chemical", identifier="D1")
    return json.dumps(
        {"documents": [{"id": "7", "passages": [title, passage(20, ABSTRACT, 31, "asthma", type="Disease")]}]}
    )


def summarise(collection):
    return [
        (
            document.id,
            [section.text for section in document.sections],
            [(each.section, each.spans, each.text, each.type, each.identifiers) for each in document.mentions],
        )
        for document in collection.documents
    ]


@pytest.fixture
def load(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    def load(content, gold=None, name="corpus"):
        if not gold:
            return load_corpus(write(name, content))
        texts, path = load_texts(write(name, content), None), write("gold", gold)
        return attach_annotations(texts, loader.load(path), str(path))

    return load


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n\r\n"], ids=["", "Windows"]
)
@pytest.mark.parametrize(
    ("content", "gold"),
    [
        (PUBTATOR, None),
        ("Development set\n\n" + PUBTATOR.replace("\n", "\t\t\n"), None),
        (bioc_xml(), None),
        (bioc_xml(asthma_at=32), None),
        (bioc_json(), None),
        (TEXTS, GOLD),
        (
            "Our patents\n\nPMID\tTitle\tAbstract\n\t\t\n" + TEXTS,
            GOLD.lower().replace("aspirin\tchemical\td1", "Aspirin\tChemical\tD1").replace("disease", "Disease"),
        ),
        (f'id;title;abstract\n7;"Aspirin, ""low"" dose";"{ABSTRACT}"\n', GOLD.replace("\t", ",")),
        (f"Abstract\tID\tTitle\n{ABSTRACT}\t7\t{TITLE}\n", PUBTATOR),
    ],
    ids=["PubTator", "padded", "BioC", "BioC in bytes", "BioC JSON", "TSV", "titled TSV", "CSV", "reordered"],
)
def test_every_format_and_spelling_gives_the_same_corpus(load, content, gold, saved):
    assert summarise(load(saved(content), gold and saved(gold))) == CLEAN


@pytest.mark.parametrize(
    ("table", "texts"),
    [
        ('7\t"Two\r\nlines"\t"A\ttab"\n8\tb\tc', [["Two\nlines", "A\ttab"], ["b", "c"]]),
        ('7\t"Stiff" men\t"Open\n8\tA needle of 2"\t"So"', [['"Stiff" men', '"Open'], ['A needle of 2"', '"So"']]),
        ("PMID\tAbstract\n7\tNo title", [["", "No title"]]),
        ("id\ttext\n7\tNo title", [["", "No title"]]),
    ],
    ids=["quoted by a spreadsheet", "quotes in the text", "abstracts alone", "texts alone"],
)
def test_texts_in_a_table(load, table, texts):
    assert [sections for _, sections, _ in summarise(load(table, name="texts.tsv"))] == texts


def test_gzip(load):
    assert summarise(load(gzip.compress(PUBTATOR.encode()), name="corpus.txt.gz")) == CLEAN


def test_a_folder_of_plain_texts(tmp_path):
    (tmp_path / "b.txt").write_text("[A translated title]\n\nFirst line.\nSecond line.\n")
    (tmp_path / "a.txt").write_text("Only a title")

    assert summarise(load_corpus(tmp_path)) == [
        ("a", ["Only a title", ""], []),
        ("b", ["[A translated title]", "\nFirst line.\nSecond line.\n"], []),
    ]


def test_pubmed_xml_keeps_labels_and_drops_markup(load):
    collection = load(
        """<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>7</PMID><Article>
        <ArticleTitle>Na<sup>+</sup> &amp; pain</ArticleTitle><Abstract><AbstractText Label="AIM">To see.</AbstractText>
        <AbstractText Label="RESULT">We <i>saw</i>.</AbstractText></Abstract></Article>
        </MedlineCitation></PubmedArticle></PubmedArticleSet>"""
    )

    assert summarise(collection) == [("7", ["Na+ & pain", "AIM: To see. RESULT: We saw."], [])]


def test_a_misplaced_mention_is_kept_with_a_warning(load):
    collection = load(PUBTATOR.replace("31\t37", "25\t31"))

    assert len(collection.documents[0].mentions) == 2
    assert str(collection.problems[0]).endswith("line 4: these offsets cover 'eased ', not 'asthma'.")


@pytest.mark.parametrize(
    ("content", "gold", "words"),
    [
        ("", None, "no document with text"),
        (GOLD, None, "annotations but no texts"),
        (TEXTS, GOLD.replace("7\tT", "8\tT").replace("7\tA", "8\tA"), "gold: it holds no annotation on any document"),
        (TEXTS, GOLD.replace("\t11", "\televen"), "gold, line 2: the start must be a whole number"),
        (TEXTS, GOLD[1:], "gold, line 1: the document id is missing"),
        ('7\t"a\nb"\tc\n8\td\te\tf\n', None, "line 3: 4 columns"),
        (PUBTATOR + "7|t|Another\n", None, "line 5: document 7 differs"),
        (PUBTATOR + "stray words\n", None, "line 5: expected"),
        (PUBTATOR.encode("latin-1"), None, "line 2: this is not UTF-8"),
        (PUBTATOR.encode("utf-16"), None, "not UTF-8"),
        (bioc_xml()[:-5], None, "line 5: invalid XML"),
        (bioc_json().replace("eased", r"\u0000"), None, "NUL character"),
        (bioc_json()[:-5], None, "line 1, column"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_names_its_place_and_cause(load, content, gold, words):
    with pytest.raises(FormatError) as raised:
        load(content, gold)

    assert words in str(raised.value)


words = st.text('aµ𝛽e\u0301\u2028|,;"', min_size=1, max_size=8).map(lambda text: f"w{text}w")


@given(title=words, before=words, word=words)
def test_pubtator_offsets_are_code_points(tmp_path_factory, title, before, word):
    path, start = tmp_path_factory.mktemp("corpus") / "corpus", len(title) + len(before) + 2
    path.write_text(f"1|t|{title}\n1|a|{before} {word}\n1\t{start}\t{start + len(word)}\t{word}\tGene\t1|2\n")

    collection = load_corpus(path)

    span = len(before) + 1, len(before) + 1 + len(word)
    assert summarise(collection) == [("1", [title, f"{before} {word}"], [(1, [span], word, "Gene", ["1", "2"])])]
    assert collection.problems == []
