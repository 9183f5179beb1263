import json

import pytest

from textmining.model import ABSTRACT, TITLE, Document, Label, Mention, Relation, title_and_abstract
from textmining.protocols.annotations import list_annotations
from textmining.protocols.compact_bodies import read_compact_body, write_compact_body

STORED_ROWS = [
    ["7", "A", 12, 20, "TNF IL6", "GENE", 0.5, "7124|3569", 10, None, [[12, 15], [17, 20]]],
    ["8", "T", 0, 7, "Aspirin", "CHEMICAL", None, None, 0, None, []],
    ["7", "", 0, 0, "asthma", "DISEASE", None, "D001249", 0, None, []],
    ["7", "", 0, 0, "MI:0006", "IMT", 0.9, None, 0, 1, []],
]


def test_the_columns_of_the_first_release_are_read_and_written_alike():
    columns = [list(column) for column in zip(*STORED_ROWS, strict=True)]

    documents = read_compact_body(json.dumps(columns).encode())

    assert [(each.document_id, each.source) for each in list_annotations(documents)] == [
        ("7", Mention(ABSTRACT, [(2, 5), (7, 10)], "TNF IL6", "GENE", ["7124", "3569"], 0.5)),
        ("8", Mention(TITLE, [(0, 7)], "Aspirin", "CHEMICAL")),
        ("7", Mention(TITLE, [], "asthma", "DISEASE", ["D001249"])),
        ("7", Label("MI:0006", 0.9, rank=1, type="IMT")),
    ]
    assert json.loads(write_compact_body(documents)) == columns


@pytest.mark.parametrize(
    "layers",
    [
        {"mentions": [Mention(TITLE, [(0, 7)], "Aspirin", "CHEMICAL", id="T1")]},
        {"relations": [Relation("treats", [("drug", "D001241"), ("disease", "D001249")])]},
        {"labels": [Label("review", type="GENRE")]},
    ],
)
def test_what_the_columns_cannot_hold_is_kept(layers):
    documents = [Document("7", title_and_abstract("Aspirin", "It helps."), **layers)]

    assert read_compact_body(write_compact_body(documents)) == documents
