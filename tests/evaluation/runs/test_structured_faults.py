"""Every fault of well-formed XML or JSON is listed at once."""

import json

import pytest

from evaluation.runs.file_checks import read_run
from textmining.files.sources import Upload
from textmining.scoring.results import Rejected

ROW = {"document_id": "1", "section": "T", "init": 0, "end": 7, "annotated_text": "Aspirin"}
SPAN = {"begin": 0, "end": 7}
BIOC_XML = """<collection>
<document><id>7</id>
<passage><offset>0</offset>
<annotation><location offset="0" length="7"/></annotation>
<annotation><infon key="score">high</infon><location offset="0" length="7"/></annotation>
<annotation><location offset="x" length="7"/></annotation>
</passage>
<passage><offset>later</offset>
<annotation><location offset="20"/></annotation>
</passage></document>
<document><passage><offset>0</offset></passage></document>
</collection>"""


def faults(*files):
    texts = [each if isinstance(each, str) else json.dumps(each) for each in files]
    with pytest.raises(Rejected) as refusal:
        read_run([Upload(f"run{at}", text.encode()) for at, text in enumerate(texts)], "mentions", None, 2**20)
    return [str(each).removeprefix("the upload, ").removeprefix("run0, ") for each in refusal.value.problems]


def located(offset=0, **fields):
    return {"locations": [{"offset": offset, "length": 7}], **fields}


def test_becalm_json():
    assert faults([ROW | {"init": "x"}, ROW, 5, ROW | {"document_id": " "}, ROW | {"section": "B"}]) == [
        "annotation 1: init must be a whole number, not 'x'.",
        "annotation 3: expected an object, not 5.",
        "annotation 4: document_id is missing.",
        "annotation 5: section must be T or A, not 'B'.",
    ]


def test_bioc_xml():
    assert faults(BIOC_XML) == [
        "line 5: score must be a number, not 'high'.",
        "line 6: offset must be a whole number, not 'x'.",
        "line 8: <offset> must be a whole number, not 'later'.",
        "line 9: length is missing.",
        "line 11: the document has no id.",
    ]


def test_bioc_xml_on_one_line():
    assert [each.partition(":")[0] for each in faults(BIOC_XML.replace("\n", ""))] == [
        "line 1",
        *(f"line 1, document '7', annotation {number}" for number in (2, 3, 4)),
        "line 1, document '7', passage 2",
    ]


def test_bioc_json():
    first = {"offset": 0, "annotations": [located("x"), located(), None, located(infons={"score": "high"})]}
    documents = [{"id": "7", "passages": [first, {"annotations": [located([])]}]}, "8", {"passages": []}]

    assert faults({"documents": documents}) == [
        "document 1, annotation 4: score must be a number, not 'high'.",
        "document 1, passage 1, annotation 1: Expected `int`, got `str` - at `$.locations[0].offset`.",
        "document 1, passage 1, annotation 3: Expected `object`, got `null`.",
        "document 1, passage 2: Object missing required field `offset`.",
        "document 1, passage 2, annotation 1: Expected `int`, got `array` - at `$.locations[0].offset`.",
        "document 2: Expected `object`, got `str`.",
        "document 3: Object missing required field `id`.",
    ]
    assert faults(documents) == faults({"documents": documents})


def test_pubannotation():
    denotations = [{"span": SPAN}, {"obj": "G", "span": SPAN}, {"obj": "G"}]
    documents = [{"denotations": denotations}, {"text": 5, "tracks": [{"denotations": denotations[1:]}]}]

    assert faults(documents) == [
        "document 1, denotation 1: Object missing required field `obj`.",
        "document 1, denotation 3: the span is missing.",
        "document 2: Expected `str | null`, got `int` - at `$.text`.",
        "document 2, track 1, denotation 2: the span is missing.",
    ]


def test_each_of_several_files_is_read_and_a_broken_one_is_said_to_be_unread():
    faulty, stopped = {"denotations": [{"obj": "G"}] * 2}, "Reading stopped there. More faults may follow."
    second = [f"run1, document 1, denotation {number}: the span is missing." for number in (1, 2)]

    assert faults(faulty, faulty)[2:] == second
    assert faults('{"denotations": [', faulty)[1:] == [*second, stopped]


@pytest.mark.parametrize(("count", "last"), [(100, "annotation 100: "), (101, "Reading stopped"), (900, "Reading")])
def test_a_list_that_is_cut_short_says_so(count, last):
    listed = faults([ROW | {"end": None}] * count)

    assert len(listed) == 100 and listed[98].startswith("annotation 99: ") and listed[99].startswith(last)
