"""Tests of tables that are long enough to be read in several pieces."""

from textmining.files.loader import load
from textmining.files.sources import Upload


def test_a_long_table_keeps_its_columns_and_places_from_piece_to_piece():
    rows = [f"{number // 7}\tA\t{number + 1}\t{number}\n" for number in range(2500)]
    collection = load(Upload("run.tsv", ("pmid\tsection\tend\tstart\n" + "".join(rows)).encode()))
    mentions = [mention for document in collection.documents for mention in document.mentions]

    assert [document.id for document in collection.documents] == [str(number) for number in range(358)]
    assert [(each.spans, each.place) for each in mentions] == [
        ([(number, number + 1)], f"run.tsv, line {number + 2}") for number in range(2500)
    ]
