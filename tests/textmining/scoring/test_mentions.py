"""Scoring mentions by span and type, and pairing those that overlap."""

import copy
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaserver import library
from textmining.model import Document, Mention, Section, title_and_abstract
from textmining.scoring.overlaps import near_misses, overlap, pair_overlapping
from textmining.scoring.pipeline import score_documents
from textmining.scoring.results import Rejected
from textmining.tasks import parse_options

TEXT = "x" * 40


def mention(start, end, type="", section=1, **fields):
    return Mention(section, [(start, end)], "", type, **fields)


def score(gold, predicted, **options):
    sides = (side if isinstance(side, dict) else {"1": side} for side in (gold, predicted))
    documents = [[Document(id, mentions=mentions) for id, mentions in side.items()] for side in sides]
    return score_documents("mentions", *documents, parse_options("mentions", options))


def counts(figures):
    return figures["tp"], figures["fp"], figures["fn"]


def test_every_document_counts_and_the_official_figures_are_given():
    gold = {"1": [mention(0, 4)], "2": [mention(0, 4)], "3": [], "4": []}
    result = score(gold, {"1": [mention(0, 4)], "3": [mention(0, 4)], "9": [mention(0, 4)]})

    assert counts(result["micro"]) == (1, 2, 1)
    assert [(each.id, each.answered) for each in result.documents] == [
        ("1", True),
        ("2", False),
        ("3", True),
        ("9", True),
    ]
    assert result["macro"]["f1"] == 0.25
    (difference,) = result.differences
    assert (difference.compat, counts(difference.figures)) == ("bc-evaluate-3", (1, 0, 1))
    assert [reason.documents for reason in difference.reasons] == [["3", "9"]]


def test_a_run_that_answers_nothing_scores_zero():
    result = score([mention(0, 4, "Gene")], {})

    assert (result["micro"]["f1"], result["macro"]["f1"], result["unanswered"], result.differences) == (0, 0, 1, [])


def test_types_are_compared_whatever_their_spelling():
    gold = [mention(0, 4, "Cell line"), mention(5, 9, "Gene"), mention(10, 14, "Gene")]
    predicted = [mention(0, 4, "CELL_LINE"), mention(5, 9, "CELL_LINE"), mention(10, 15, "GENE")]
    result = score(gold, predicted)

    assert {name: counts(row) for name, row in result["types"].items()} == {"Cell line": (1, 1, 0), "Gene": (0, 1, 2)}
    assert [(each.fault, each.gold, each.predicted) for each in near_misses(result.documents[0])] == [
        ("wrong type", gold[1], predicted[1]),
        ("wrong boundary", gold[2], predicted[2]),
    ]
    assert counts(score(gold, predicted, ignore_types=True)["micro"]) == (2, 1, 1)
    assert counts(score(gold, predicted, type="gene")["micro"]) == (0, 1, 2)
    assert counts(score(gold, predicted, overlap=True)["micro"]) == (2, 1, 1)


def test_the_kit_discards_another_spelling_of_the_chosen_type():
    gold, predicted = [mention(0, 4, "Disease")], [mention(0, 4, "DISEASE")]

    assert counts(score(gold, predicted, type="disease", compat="bc5cdr")["micro"]) == (0, 0, 1)


def test_a_prediction_without_a_type_matches_on_its_span():
    gold = [mention(0, 4, "TRIVIAL"), mention(0, 4, "FAMILY"), mention(5, 9, "FAMILY")]
    result = score(gold, [mention(0, 4), mention(0, 4, "FAMILY"), mention(20, 24)])

    assert counts(result["micro"]) == (2, 1, 1)
    # The untyped mistake might be of either type, so neither has a precision.
    assert (result["types"]["FAMILY"]["recall"], result["types"]["FAMILY"]["precision"]) == (0.5, None)


def test_classes_map_to_types():
    gold, predicted = [mention(0, 4, "TRIVIAL"), mention(5, 9, "FAMILY")], [mention(0, 4, "CHEMICAL")]

    assert "none in common" in score(gold, predicted).warnings[0].message
    for mapping in ({"trivial": "CHEMICAL", "family": "CHEMICAL"}, {"*": "CHEMICAL"}):
        result = score(gold, predicted, type_map=mapping, type="chemical")
        assert (counts(result["types"]["CHEMICAL"]), result.warnings) == ((1, 0, 1), [])
        assert {name: row["recall"] for name, row in result["classes"].items()} == {"FAMILY": 0, "TRIVIAL": 1}


def test_a_discontinuous_mention_needs_all_its_pieces_and_its_gap_is_no_overlap():
    gold = [Mention(1, [(0, 5), (20, 27)], "")]

    assert counts(score(gold, [mention(0, 27)])["micro"]) == (0, 1, 1)
    assert counts(score(gold, [Mention(1, [(20, 27), (0, 5)], "")])["micro"]) == (1, 0, 0)
    assert counts(score(gold, [mention(5, 20)], overlap=True)["micro"]) == (0, 1, 1)


def test_one_wide_prediction_overlaps_only_one_gold_mention():
    assert counts(score([mention(0, 4), mention(5, 9)], [mention(0, 40)], overlap=True)["micro"]) == (1, 0, 1)


def test_a_cutoff_keeps_the_most_confident():
    predicted = [mention(0, 4, score=0.2), mention(5, 9, score=0.9)]

    assert counts(score([mention(5, 9)], predicted, cutoff=1)["micro"]) == (1, 0, 0)
    assert counts(score([mention(5, 9)], predicted, cutoff=1, line_order=True)["micro"]) == (0, 1, 1)


def test_served_offsets_meet_a_full_text_and_no_document_is_changed():
    sections = [Section("title", "Title"), Section("paragraph", "One. ", 6), Section("paragraph", "See BRCA1", 12)]
    gold = [Document("1", sections, [Mention(2, [(4, 9)], "BRCA1")])]
    predicted = [Document("1", mentions=[Mention(1, [(10, 15)], "BRCA1"), Mention(0, [(0, 2)], "p53")])]
    before = copy.deepcopy((gold, predicted))
    result = score_documents("mentions", gold, predicted, parse_options("mentions", {}))

    assert counts(result["micro"]) == (1, 1, 0)
    assert [each.message for each in result.warnings] == ["these offsets cover 'Ti', not 'p53'."]
    assert (gold, predicted) == before


spans = st.builds(lambda start, length: (start, start + length), st.integers(0, 5), st.integers(1, 3))


def sides(types, sections=()):
    mentions = st.builds(
        Mention, st.integers(0, 1), st.lists(spans, min_size=1, max_size=1), st.just(""), st.sampled_from(types)
    )
    by_id = st.dictionaries(st.sampled_from("123"), st.lists(mentions, max_size=6), min_size=1)
    return by_id.map(lambda found: [Document(id, list(sections), mentions) for id, mentions in found.items()])


@given(st.lists(spans, max_size=5), st.lists(spans, max_size=5))
def test_overlaps_are_paired_as_often_as_they_can_be(first, second):
    gold, predicted = ([mention(*span) for span in side] for side in sorted((first, second), key=len))
    most = max(sum(map(overlap, gold, order)) for order in permutations(predicted))

    assert len(pair_overlapping(gold, predicted, lambda *_: True)) == most


@given(st.data(), st.sampled_from([["A", "B"], ["A", "a", "B"], ["A", "B", ""], [""]]), st.booleans(), st.booleans())
def test_a_difference_is_reported_exactly_when_there_is_one(data, types, with_text, overlaps):
    gold = data.draw(sides(["A", "B"], title_and_abstract(TEXT, TEXT) if with_text else ()))
    predicted = data.draw(sides(types))
    ours = score_documents("mentions", gold, predicted, parse_options("mentions", {"overlap": overlaps}))
    is_typed = all(each.type for document in predicted for each in document.mentions)
    compat = "bc5cdr" if with_text and is_typed else "bc-evaluate-3"

    for document in ours.documents:
        assert len(document.matched) + len(document.missed) == document.counts.gold
        assert len(document.matched) + len(document.spurious) == document.counts.predicted
    try:
        official = score_documents("mentions", gold, predicted, parse_options("mentions", {"compat": compat}))
    except Rejected as refusal:
        assert ours.differences[0].refusal in map(str, refusal.problems)
        return
    same = [(each.id, each.counts) for each in ours.documents] == [
        (each.id, each.counts) for each in official.documents
    ]
    assert [counts(each.figures) for each in ours.differences] == ([] if same else [counts(official["micro"])])


@pytest.mark.filterwarnings("ignore::metaserver.library.FormatWarning")
def test_formats_change_no_score_even_after_astral_and_combining_characters(tmp_path):
    sections = title_and_abstract("𝛂-Tocopherol and cafe\u0301ine", "😀 Aspirin eased pain.")
    gold = [Mention(0, [(0, 12)], "𝛂-Tocopherol", "Chemical"), Mention(1, [(2, 9)], "Aspirin", "Chemical")]
    predicted = [
        gold[1],
        Mention(0, [(17, 25)], "cafe\u0301ine", "Chemical"),
        Mention(1, [(16, 20)], "pain", "Disease"),
    ]
    formats = ("pubtator", "bioc-xml", "bioc-json", "becalm-tsv", "becalm-json", "standoff")
    for format in formats:
        for name, mentions in (("gold", gold), ("run", predicted)):
            library.write([Document("7", sections, mentions)], tmp_path / f"{name}-{format}", format)

    for first, second in permutations(formats, 2):
        result = library.score("mentions", tmp_path / f"gold-{first}", tmp_path / f"run-{second}")
        assert counts(result["micro"]) == (1, 2, 1), (first, second)
