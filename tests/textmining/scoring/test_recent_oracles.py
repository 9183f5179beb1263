"""With --compat, the figures are those that the official scorers of six recent shared tasks printed."""

import json

import pytest

MEASURES = ("precision", "recall", "f1")


@pytest.fixture
def check(oracles, command):
    """Yields each recorded run with our figures. A run that the official scorer refused must be refused."""

    def check(folder, build_arguments):
        for directory in (oracles / folder, oracles / folder / "edge"):
            for run in json.loads((directory / "expected.json").read_text())["runs"]:
                for kind, *options in build_arguments(run, directory):
                    result = command(kind, directory / run["gold"], directory / run["prediction"], *options, "--json")
                    assert result.exit_code == (2 if run.get("rejected") else 0), (run["prediction"], result.stderr)
                    if not run.get("rejected"):
                        yield run, json.loads(result.stdout)

    return check


def assert_same(ours, theirs, run, places=9):
    names = [name for name in ("tp", "fp", "fn", *MEASURES) if name in theirs]
    expected = pytest.approx([theirs[name] for name in names], abs=0.51 * 10**-places)
    assert names and [ours[name] for name in names] == expected, (run["scorer"], run["prediction"])


def test_bc5cdr_relations(check):
    for run, ours in check("bc5cdr_cid", lambda *_: [("relations", "--compat", "bc5cdr")]):
        assert_same(ours["micro"], run["result"], run)


def test_drugprot_without_its_merging_of_neighbouring_documents(check):
    def build_arguments(run, directory):
        return [("relations", "--compat", "drugprot", "--entities", directory / run["entities"])]

    for run, ours in check("drugprot", build_arguments):
        assert_same(ours["micro"], run["set_counts_not_official"], run)
        assert ours["types"].keys() == run["result"]["types"].keys()
        if run["set_counts_not_official"]["agrees_with_printed"]:
            for name, row in run["result"]["types"].items():
                assert_same(ours["types"][name], row, run, places=3)


@pytest.mark.parametrize("level", ["pair", "pair_type", "pair_novelty", "pair_type_novelty"])
def test_biored_without_its_misreading_of_commas(check, level):
    options = ["--ignore-types"] * ("type" not in level) + ["--attribute", "novel"] * ("novelty" in level)
    for run, ours in check("biored", lambda *_: [("relations", "--compat", "biored", *options)]):
        theirs = run["result"]["pair" if run["prediction"].startswith("comma_") else level]
        assert_same(ours["micro"], theirs, run)
        for name, row in theirs.get("by_entity_types", {}).items():
            assert_same(ours["entity_types"][name], row, run)


def test_symptemist_and_medprocner_without_their_swapping_of_offsets(check):
    def build_arguments(run, _):
        return [("linking" if "norm" in run["options"] else "mentions", "--compat", run["scorer"])]

    for run, ours in check("mention_linking", build_arguments):
        if run["prediction"] == "start_end_swapped.tsv":
            assert ours["accuracy"] == 0.75
        elif "accuracy" in run["result"]:
            assert round(ours["accuracy"], 4) == run["result"]["accuracy"], run["prediction"]
        else:
            assert_same(ours["micro"], run["result"], run, places=4)


def test_seqeval_and_conlleval(check):
    def build_arguments(run, _):
        is_misread = run["scorer"] == "conlleval" and run["prediction"] == "iobes_tags.conll"
        compat = "seqeval-strict" if "strict" in run.get("options", "") else "seqeval"
        return [] if is_misread else [("mentions", "--compat", compat)]

    for run, ours in check("conll_iob2", build_arguments):
        theirs = run["result"]
        if run["scorer"] == "conlleval":
            tp = theirs["correct"]
            assert_same(ours["micro"], {"tp": tp, "fp": theirs["found"] - tp, "fn": theirs["gold"] - tp}, run)
            continue
        for own, name in (("micro", "micro"), ("type_macro", "macro"), ("type_weighted", "weighted")):
            assert_same(ours[own], theirs[name], run)
        assert ours["types"].keys() == theirs["types"].keys()
        for name, row in theirs["types"].items():
            assert_same(ours["types"][name], row, run)


def test_litcovid(check):
    names = {"micro": "micro", "type_macro": "macro", "type_weighted": "weighted", "macro": "samples"}
    for run, ours in check("multilabel", lambda *_: [("labels", "--compat", "litcovid")]):
        for own, name in (names | {"instance": "instance"}).items():
            assert_same(ours[own], run["result"][name], run, places=4)
        for name, row in run["result"]["labels"].items():
            assert_same(ours["types"][name], row, run, places=4)


@pytest.mark.parametrize(
    ("kind", "folder", "gold", "run", "compat"),
    [
        ("relations", "bc5cdr_cid", "gold.pubtator.txt", "run_missing_unknown_documents.pubtator.txt", "bc5cdr"),
        ("relations", "biored", "gold.pubtator.txt", "run_missing_unknown_documents.pubtator.txt", "biored"),
        ("relations", "drugprot", "gold_relations.tsv", "run_reversed_wrong_type.tsv", "drugprot"),
        ("linking", "mention_linking", "gold.tsv", "run_duplicated_unknown_documents.tsv", "medprocner"),
        ("mentions", "conll_iob2/edge", "gold.conll", "i_after_o.conll", "seqeval-strict"),
        ("labels", "multilabel/edge", "gold.csv", "perfect.csv", "litcovid"),
    ],
)
def test_the_default_rules_say_what_the_official_scorer_would_give(oracles, figures, kind, folder, gold, run, compat):
    files = [oracles / folder / gold, oracles / folder / run]
    files += ["--entities", oracles / folder / "entities.tsv"] * (compat == "drugprot")

    ours, official = figures(kind, *files), figures(kind, *files, "--compat", compat)

    [difference] = ours["differences"]
    assert difference["compat"] == compat
    assert difference["figures"].items() >= official["micro"].items()
    assert (ours["micro"], ours["type_macro"]) != (official["micro"], official["type_macro"])
