"""Tests of splitting and joining a mention's identifiers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textmining.identifiers import join_identifiers, read_identifiers, split_identifiers

PUBTATOR3_VARIANT = "tmVar:p|SUB|V|600|E;HGVS:p.V600E;VariantGroup:0;CorrespondingGene:673;RS#:113488022"


@pytest.mark.parametrize(
    ("field", "concepts"),
    [
        ("", []),
        ("D1|D2", ["D1", "D2"]),
        ("1290407002+363680008", ["1290407002", "363680008"]),
        ("4313, 4318", ["4313", "4318"]),
        ("4313;4318;", ["4313", "4318"]),
        ("MESH:D1+OMIM:2|D3", ["MESH:D1", "OMIM:2", "D3"]),
        ("18508(Tax:10090),5080(Tax:9606)", ["18508", "5080"]),
        ("p|SUB|V||M,rs12,c|DEL|439_443|", ["p|SUB|V||M", "rs12", "c|DEL|439_443|"]),
    ],
)
def test_a_list_gives_each_concept(field, concepts):
    assert split_identifiers(read_identifiers(field)) == concepts


@pytest.mark.parametrize(
    "field",
    ["p|SUB|V||M", "c|SUB|G|76+1|A", "|DEL|32|", "c|Allele|T|677", PUBTATOR3_VARIANT, "c.76+1G>A", "2,4-D", "Na+"],
)
def test_one_identifier_stays_whole(field):
    assert split_identifiers(read_identifiers(field)) == read_identifiers(field) == [field]


def test_a_variant_that_the_first_release_stored_in_pieces_is_one_concept():
    assert split_identifiers(["c", "SUB", "A", "76", "T"]) == ["c|SUB|A|76|T"]


@given(st.lists(st.sampled_from([*"|,;+ ", "p", "SUB", "D1", "(Tax:9)"])).map("".join))
def test_any_field_is_written_as_it_was_read(field):
    assert join_identifiers(read_identifiers(field)) == field.strip()
