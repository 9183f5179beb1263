"""Reading lists of labels and concepts as people really save them."""

import pytest

from textmining.files.sources import Upload
from textmining.model import FormatError
from textmining.scoring.files import read_annotations


def read(text, kind="imt"):
    return read_annotations(Upload("run.tsv", text.encode()), kind)


def labels(collection):
    return [(each.id, label.name, label.rank, label.score) for each in collection.documents for label in each.labels]


@pytest.mark.parametrize(
    "text",
    [
        "17\tMI:0018\t1\t0.9\n17\tMI:0019\t2\t0.5\n",
        "\ufeff17\tMI:0018\t1\t0.9\r\n\r\n\t\t\r\n17\tMI:0019\t2\t0.5\ta remark",
        "Run 3, final\n\nPMID\tMethod\tRank\tConfidence\n17\tMI:0018\t1\t0,9\n17\tMI:0019\t2\t0,5\n",
        "score;rank;PSI-MI ID;article\n0,9;1;MI:0018;17\n0,5;2;MI:0019;17\n",
        "Artikel;Methode;Rang;Konfidenz\n17;MI:0018;1;0,9\n17;MI:0019;2;0,5\n",
        '"17","MI:0018","1","0,9"\n"17","MI:0019","2","0,5"\n',
        "# my run\n17  MI:0018  1  .9\n17 MI:0019 2 5e-1\n",
        ",pmid,method,rank,score\n0,17.0,MI:0018,1.0,0.9\n1,17.0,MI:0019,2.0,0.5\n",
        "pmid\tmethod\trank\tscore\n17\tMI:0018\t1\t0.9\npmid\tmethod\trank\tscore\n17\tMI:0019\t2\t0.5\n",
    ],
)
def test_a_list_as_people_save_it(text):
    assert labels(read(text)) == [("17", "MI:0018", 1, 0.9), ("17", "MI:0019", 2, 0.5)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("2", "1", [(2, None), (1, None)]),
        ("1", "0.5", [(None, 1), (None, 0.5)]),
        ("1", "1", [(None, 1), (None, 1)]),
        ("1\t1.0", "1\t1.0", [(1, 1), (1, 1)]),
    ],
)
def test_a_lone_number_is_a_rank_or_a_confidence_by_its_values(first, second, expected):
    collection = read(f"9\t1\t{first}\n10\t0\t{second}\n", "act")

    assert ([row[2:] for row in labels(collection)], collection.problems) == (expected, [])


def test_whole_numbers_that_might_be_percentages_get_a_warning():
    assert "line 1: column 3 is read as ranks" in str(read("9\t1\t90\n10\t0\t75\n", "act").problems[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("17 MESH:D006973 10 0.9\n", ("", ["MESH:D006973"], 0.9)),
        ("17 MESH:D006973 High blood pressure\n", ("High blood pressure", ["MESH:D006973"], None)),
        ("17 High blood pressure D006973\n", ("High blood pressure", ["D006973"], None)),
        ("17 Diabetes type 2\n", ("Diabetes type 2", [], None)),
    ],
)
def test_concepts_typed_with_spaces(text, expected):
    (concept,) = read(text, "concepts").documents[0].mentions

    assert (concept.text, concept.identifiers, concept.score) == expected


def test_ids_may_hold_spaces():
    assert [row[0] for row in labels(read("PMID 9\t1\nPMID 10\t0\n", "act"))] == ["PMID 9", "PMID 10"]


@pytest.mark.parametrize(
    "text",
    [
        "17\tDepression, Neurotic\tMESH:D003866\tdisease\n",
        "17\tDisease\tMESH:D003866\tDepression, Neurotic\n",
        'pmid,category,name,id\n17,disease,"Depression, Neurotic",MESH:D003866\n',
    ],
)
def test_the_columns_of_concepts_may_come_in_any_order(text):
    (concept,) = read(text, "concepts").documents[0].mentions

    assert (concept.text, concept.identifiers, concept.type) == ("Depression, Neurotic", ["MESH:D003866"], "disease")


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("act", "9,1,0,9\n10,0,0,75\n", "line 1: column 3 is not a rank followed by a confidence"),
        ("act", "9\t1\t0.9\n10\t0\n11\t0\t0.2\n", "line 2: the confidence is missing"),
        ("act", "9\t1\t0.9\n10\t0\thigh\n11\t0\tNaN\n12\t0\t1\n", "(?s)line 2: .*'high'.*line 3: .*'NaN'"),
        ("act", "9\n10\n", "line 1: expected a document and an item"),
        ("act", "1.43E+07\t1\n", r"line 1: a spreadsheet has formatted the id 1.43E\+07"),
        ("imt", "1,720,453\tMI:0018\n", "line 1: a spreadsheet has formatted the id 1,720,453"),
        ("imt", "17\tMI:0018\tfirst\t0.9\n17\tMI:0019\t2\t0.5\n", "line 1: the rank must be a whole number"),
        ("concepts", "17,Asthma\n17,Pain\n17,Depression, Neurotic\n", "line 3: column 3 is not an identifier"),
        ("concepts", "pmid,name\n17,Depression, Neurotic\n", "line 2: 3 columns under 2 headings"),
    ],
)
def test_what_is_unclear_is_refused_by_line(kind, text, message):
    with pytest.raises(FormatError, match=message) as refusal:
        read(text, kind)
    assert str(refusal.value).startswith("run.tsv, line ")
