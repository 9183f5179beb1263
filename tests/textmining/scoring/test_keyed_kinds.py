"""The default rules of relations, linking and labels, and the means over types."""

import random

import numpy as np
import pytest

from metaserver import library
from metaserver.library import Document, Label, Mention, Relation
from textmining.analysis.packed_report import ReportReader, pack_report
from textmining.files.loader import load
from textmining.files.sources import Upload
from textmining.files.writer import write as write_format
from textmining.scoring.options import Options
from textmining.scoring.pipeline import score_documents
from textmining.tasks import KINDS

ENTITIES = ("1 T1 CHEMICAL 0 7 Aspirin", "1 T2 GENE 15 19 COX1", "1 T3 GENE 24 28 COX2")
pytestmark = pytest.mark.filterwarnings("ignore::metaserver.library.FormatWarning")


def count(score):
    return [score["micro"][name] for name in ("tp", "fp", "fn")]


def summarise(kind, gold, run, **options):
    return ReportReader(pack_report(library.score(kind, gold, run, **options), gold, run)).summary


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        ("1 bind mesh:d1 7157 novel", ["--attribute", "novel"], [1, 0, 0]),
        ("1 Bind 7157 D1 Novel", [], [0, 1, 1]),
        ("1 Bind 7157 D1 Novel", ["--undirected"], [1, 0, 0]),
        ("1 Association D1 7157 Novel", [], [0, 1, 1]),
        ("1 Association D1 7157 Novel", ["--ignore-types"], [1, 0, 0]),
        ("1 Association D1 7157 Novel", ["--type", "Bind"], [0, 0, 1]),
        ("1 Bind D1 7157 No", [], [1, 0, 0]),
        ("1 Bind D1 7157 No", ["--attribute", "novel"], [0, 1, 1]),
        ("1 Bind D1 7157,672 Novel", [], [1, 1, 0]),
        ("2 Bind D1 7157 Novel", [], [0, 1, 1]),
    ],
)
def test_relations_between_concepts(write, figures, row, options, expected):
    assert count(figures("relations", write("gold", "1 Bind D1 7157 Novel"), write("run", row), *options)) == expected


def test_arguments_are_matched_by_their_spans_whatever_their_ids_and_their_order_on_the_line(write, figures):
    gold, entities = write("gold", "1 INHIBITOR Arg1:T1 Arg2:T2"), write("entities", *ENTITIES)
    renumbered = write("own", "1 T2 CHEMICAL 0 7 Aspirin", "1 T1 GENE 15 19 COX1", "1 INHIBITOR Arg1:T2 Arg2:T1")
    table = write("table", "1 INHIBITOR Arg2:T2 Arg1:T1", "1 INHIBITOR Arg1:T1 Arg2:T9")

    assert count(figures("relations", gold, renumbered, "--entities", entities)) == [1, 0, 0]
    assert count(figures("relations", gold, table, "--entities", entities)) == [1, 1, 0]


def test_a_relation_between_linked_mentions_stands_for_their_concepts():
    gold = [Document("1", relations=[Relation("CID", [("", "D1"), ("", "D2")])])]
    mentions = [Mention(0, [(at, at + 1)], "x", "", [f"D{at}"], id=f"T{at}") for at in (1, 2)]
    run = [Document("1", mentions=mentions, relations=[Relation("CID", [("subj", "T1"), ("obj", "T2")])])]

    assert count(library.score("relations", gold, run)) == [1, 0, 0]


def test_a_relation_of_very_many_identifiers_counts_once(write, figures):
    many = ",".join(map(str, range(1000, 3000)))
    result = figures("relations", write("gold", "1 CID D1 D2"), write("run", f"1 CID {many} {many}"))

    assert count(result) == [0, 1, 1]
    assert "over 100 pairs" in result["warnings"][0]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("relations", ["--compat", "drugprot"], "Name it with --entities"),
        ("mentions", ["--entities", "file"], "does not apply to mentions"),
        ("labels", ["--threshold", "50"], "must be from 0 to 1"),
    ],
)
def test_an_option_that_cannot_work_is_refused(write, command, kind, options, message):
    table = write("gold", "1 INHIBITOR Arg1:T1 Arg2:T2")
    result = command(kind, table, table, *options)

    assert result.exit_code == 2 and message in result.stderr


def test_drugprots_relations_are_written_as_they_were_published(write):
    rows = ("1 INHIBITOR Arg1:T1 Arg2:T2", "1 PART-OF Arg1:T1 Arg2:T3")

    written = write_format(load(write("both", *ENTITIES, *rows)), "drugprot-relations")

    assert written.content == write("relations", *rows).read_text()
    assert [problem.message for problem in written.problems if "hold relations" in problem.message] == []


def test_linking_needs_the_span_and_every_identifier_in_any_order():
    def document(*rows):
        return [Document("1", mentions=[Mention(0, [span], "x", "P", [code]) for span, code in rows])]

    gold = document(((0, 3), "1+2"), ((5, 8), "3+4"), ((10, 13), "NO_CODE"), ((15, 18), "5"))
    summary = summarise("linking", gold, document(((0, 3), "2+1"), ((5, 8), "3"), ((10, 13), "6"), ((16, 18), "5")))

    assert count(summary.averages) == [1, 3, 3]
    assert summary.near_misses == {"wrong identifier": 2, "wrong boundary": 1, "wrong type": 0}


@pytest.mark.parametrize(("threshold", "expected"), [(None, [1, 0, 1]), (0, [2, 1, 0]), (0.9, [0, 0, 2])])
def test_a_label_is_predicted_above_the_threshold(threshold, expected):
    gold = Upload("gold.csv", b"PMID,A,B,C\n1,1,1,0\n")
    run = Upload("run.csv", b"Our run\nid;c;b;a\n\n1;0,1;0,5;0,9\n")

    assert count(library.score("labels", gold, run, threshold=threshold)) == expected


@pytest.mark.parametrize("text", ["A,B,PMID\n0,1,11\n", ",pmid,A,B\n5,11,0,1\n", "PMID, A, B\n11, no, TRUE\n"])
def test_a_table_of_labels_is_read_as_people_save_it(text):
    [document] = load(Upload("run.csv", text.encode())).documents

    assert (document.id, [label.name for label in document.labels]) == ("11", ["B"])


def test_an_unknown_document_is_reported_although_the_gold_has_no_texts():
    score = library.score("labels", Upload("gold", b"PMID,A\n1,1\n"), Upload("run", b"PMID,A\n1,1\n2,1\n"))

    assert count(score) == [1, 1, 0]
    assert [str(warning) for warning in score.warnings] == ["run, line 3: document 2 is not in the gold."]


def test_one_missed_label_is_confused_with_the_surest_false_one():
    gold = [Document("1", labels=[Label("A")]), Document("2", labels=[Label("A"), Label("B")])]
    run = [Document("1", labels=[Label("B", 0.6), Label("C", 0.9)]), Document("2", labels=[Label("C")])]

    assert summarise("labels", gold, run).confusions == [{"gold": "A", "predicted": "C", "count": 1}]


def test_litcovids_articles_give_texts_and_labels_that_can_be_written_as_its_other_table():
    rows = (
        "pmid,journal,title,abstract,keywords,pub_type,authors,doi,label\n"
        '7,J Virol,A case.,"It was treated, at last.",a;b,Case Reports,"Doe, J",10.1/x,Treatment;Case Report\n'
    )
    collection = load(Upload("train.csv", rows.encode()))

    [document] = collection.documents
    assert [section.text for section in document.sections] == ["A case.", "It was treated, at last."]
    assert "label" not in document.attributes
    assert write_format(collection, "litcovid").content.splitlines()[1] == "7,1,0,0,0,0,0,1"


def test_a_cell_that_is_no_probability_is_refused_with_its_line_and_label():
    with pytest.raises(library.FormatError, match="line 3: B must be 0, 1 or a probability, not 'maybe'"):
        load(Upload("run.csv", b"PMID,A,B\n1,1,0\n2,0,maybe\n"))


def test_mistakes_without_a_type_leave_the_means_over_types_unknown():
    gold = [Document("1", mentions=[Mention(0, [(0, 1)], "", "A"), Mention(0, [(2, 3)], "", "B")])]
    score = library.score("mentions", gold, [Document("1", mentions=[Mention(0, [(at, at + 1)], "") for at in (0, 5)])])

    assert score["type_macro"] == {"precision": None, "recall": None, "f1": None}
    assert library.bootstrap(score, "type_macro_f1", samples=2).value == 0


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_has_the_means_that_its_documents_would_have_if_they_were_written_out(seed):
    draw, kind = random.Random(seed), KINDS["labels"]
    sides = [{id: [*map(Label, draw.sample("ABCDE", draw.randrange(3)))] for id in "abcd"} for _ in range(2)]
    times = {id: draw.randrange(3) for id in "abcd"}

    def score(times):
        documents = ([Document(f"{id}{n}", labels=side[id]) for id in side for n in range(times[id])] for side in sides)
        return score_documents("labels", *documents, Options())

    original, sample = score(dict.fromkeys(times, 1)), score(times)
    weights = np.array([[times[document.id[0]] for document in original.documents]], dtype=float)
    for measure in kind.measures:
        [value] = kind.build_resampler(original, measure.name)(weights)
        assert value == pytest.approx(measure.get_value(kind.get_averages(sample))), measure.name


def test_a_label_matches_in_the_spelling_that_a_server_declares():
    gold = [library.Document("1", labels=[library.Label("Case Report"), library.Label("-1")])]
    run = [library.Document("1", labels=[library.Label("CASE_REPORT"), library.Label("1")])]

    micro = library.score("labels", gold, run)["micro"]

    assert (micro["tp"], micro["fp"], micro["fn"]) == (1, 1, 1)
