"""Our figures against the recorded output of the official scorers."""

import json
import shutil

import pytest

from metaserver import library
from textmining.scoring.files import read_annotations

pytestmark = pytest.mark.filterwarnings("ignore::metaserver.library.FormatWarning")
COMPAT = {
    "bc-evaluate 2.3.1": "bc-evaluate-2",
    "bc-evaluate 3.2": "bc-evaluate-3",
    "BC5CDR evaluation kit 0.0.3": "bc5cdr",
}
REFUSALS = {
    "mentions/edge/duplicate_mention.tsv": "line 7: the mention at T:0:7 of document D1 is repeated from line 1.",
    "mentions/edge/duplicate_rank.tsv": "line 2: rank 1 of document D1 is repeated from line 1.",
    "mentions/edge/confidence_zero.tsv": "line 1: a confidence must be above 0 and at most 1, not 0.",
    "mentions/cemp_development/predictions.tsv": "is repeated from line",
    "act/edge/duplicate_article.tsv": "line 9: article 9 is repeated from line 1.",
    "act/edge/confidence_zero.tsv": "line 8: a confidence must be above 0 and at most 1, not 0.",
    "imt/edge/duplicate_method.tsv": "line 8: method MI:0018 of article A1 is repeated from line",
    "imt/edge/duplicate_rank.tsv": "line 2: rank 1 of article A1 is repeated from line 1.",
    "139": "line 3: E2 repeats E1.",
    "140": "an Equiv line belongs in the gold only.",
    "141": "has no Theme.",
    "142": "which is not defined.",
    "143": "but its trigger",
    "144": "line 2: E1 has two themes under the same number",
}
COLUMNS = ("gold", "gold_matched", "predicted", "predicted_matched", "recall", "precision", "f1")


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def arguments_for(run):
    words = run["options"].split()
    if COMPAT[run["scorer"]] == "bc5cdr":
        return ["--compat", "bc5cdr", "--type", words[1]]
    # Whether there is a rank or a confidence column is seen from the file.
    return ["--compat", COMPAT[run["scorer"]], *(word for word in words[1:] if word not in ("-c", "-r"))]


def under_official_name(ours, name):
    average, _, measure = name.partition("_")
    if average in ("micro", "macro"):
        return ours[average][{"f": "f1", "f_sd": "f1_sd"}.get(measure, measure)]
    return ours[name] if name in ours else ours["micro"][{"f": "f1"}.get(name, name)]


@pytest.mark.parametrize(
    "case",
    [
        *(f"mentions/{name}" for name in ("cdr_sample", "cemp_development", "edge")),
        "concepts/cdr_sample_diseases",
        *(f"act/{name}" for name in ("cdr_pairs", "edge", "generated_4000")),
        *(f"imt/{name}" for name in ("edge", "generated_300", "interaction_methods_17")),
    ],
)
@pytest.mark.slow
def test_compat_gives_the_official_numbers_and_refusals(oracles, command, case):
    runs = expected(oracles / case)["runs"]
    assert runs
    for run in runs:
        kind = "concepts" if run["options"].startswith("id ") else case.partition("/")[0]
        files = oracles / case / run["gold"], oracles / case / run["predictions"]
        result = command(kind, *files, *arguments_for(run), "--json")
        if run.get("rejected"):
            assert (result.exit_code, result.stdout) == (2, ""), run
            assert f"{files[1]}, line " in result.stderr
            assert REFUSALS[f"{case}/{run['predictions']}"] in result.stderr
        else:
            assert result.exit_code == 0, (run, result.stderr)
            ours = {name: under_official_name(json.loads(result.stdout), name) for name in run["result"]}
            assert ours == pytest.approx(run["result"], abs=0.00001), run


def test_synonyms_reach_the_numbers_of_their_identifiers(oracles, corpora, figures):
    folder = oracles / "concepts" / "cdr_sample_diseases"
    vocabulary = corpora / "formats" / "ctd" / "CTD_diseases_excerpt.tsv"
    for gold in ("gold_terms.tsv", "gold_ids.tsv"):
        for predictions in ("predicted_terms.tsv", "predicted_ids.tsv"):
            ours = figures("concepts", folder / gold, folder / predictions, "--vocabulary", vocabulary)
            assert [ours["micro"][name] for name in ("tp", "fp", "fn")] == [148, 52, 64]
            assert ours["macro"]["f1"] == pytest.approx(0.71904, abs=0.00001)


def test_the_same_annotations_score_the_same_in_any_two_formats(oracles):
    folder = oracles / "mentions" / "cdr_sample"
    golds = [
        read_annotations(folder / name, "mentions")
        for name in ("gold.pubtator.txt", "gold.bioc.xml", "gold_disease.tsv")
    ]
    runs = [read_annotations(folder / f"dnorm.{suffix}", "mentions") for suffix in ("pubtator.txt", "bioc.xml", "tsv")]
    scores = [library.score("mentions", gold, run, type="disease") for gold in golds for run in runs]

    assert [scores[0]["micro"][name] for name in ("tp", "fp", "fn")] == [303, 105, 121]
    assert all((each["micro"], each["macro"]) == (scores[0]["micro"], scores[0]["macro"]) for each in scores)


def test_the_bootstrap_agrees_with_scipy(oracles, figures):
    reference = json.loads((oracles / "mentions" / "bootstrap_reference.json").read_text())
    for case in reference["cases"]:
        files = (oracles / "mentions" / case[side] for side in ("gold", "predictions"))
        ours = figures("mentions", *files, "--compat", "bc-evaluate-3", "--line-order", "--bootstrap")["bootstrap"]
        assert (ours["documents"], ours["value"]) == (case["documents"], pytest.approx(case["micro_f"], abs=0.00001))
        assert ours["sd"] == pytest.approx(case["micro_f_sd"], rel=reference["relative_tolerance_for_2500_resamples"])


def score_events(gold, predictions, task, mode):
    return library.score(
        "events",
        gold,
        predictions,
        compat="bionlp09",
        subtasks=task.removeprefix("t"),
        approximate_span="span" in mode,
        approximate_recursive="recursive" in mode,
        decompose="decomposed" in mode,
    )


def official_row(row):
    return pytest.approx([row[name] * (100 if name in COLUMNS[4:] else 1) for name in COLUMNS], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["perturbed_light", "perturbed_heavy", "gold_against_itself", "biosem"])
def test_every_row_of_every_event_table(oracles, corpora, case):
    folder, official = oracles / "events" / case, expected(oracles / "events" / case)
    gold = read_annotations(folder / "gold" if case == "biosem" else corpora / "bionlp09", "events")
    predictions = read_annotations(corpora / "bionlp09" if "itself" in case else folder / "predictions", "events")
    for document in predictions.documents:
        document.equivalences = []
    for task, modes in official["results"].items():
        for mode, rows in modes.items():
            score = score_events(gold, predictions, task, mode)
            assert rows == {name: official_row(row) for name, row in score["types"].items()}, (task, mode)
            counts = {document.id: list(document.counts) for document in score.documents}
            for id, by_task in official.get("per_document_all_total_counts", {}).items():
                assert counts.get(id, [0, 0, 0, 0]) == by_task[task][mode], (id, task, mode)


def test_every_edge_case_of_events(oracles, command):
    folder = oracles / "events" / "edge"
    cases = expected(folder)["cases"]
    assert len(cases) == 44
    for id, case in cases.items():
        files = [folder / side / f"{id}.a2" for side in ("gold", "predictions")]
        if case.get("rejected"):
            result = command("events", *files, "--compat", "bionlp09")
            assert (result.exit_code, f"{files[1]}, line " in result.stderr) == (2, True), case
            assert REFUSALS[id] in result.stderr
            continue
        gold, predictions = (read_annotations(file, "events") for file in files)
        for task, modes in case["all_total"].items():
            for mode, row in modes.items():
                assert row == official_row(score_events(gold, predictions, task, mode)["total"]), (
                    case["name"],
                    task,
                    mode,
                )


def test_a_missing_file_is_an_empty_answer_except_to_the_official_tools(oracles, corpora, figures, tmp_path):
    official = expected(oracles / "events" / "missing_documents")
    withheld = shutil.ignore_patterns(*(f"{id}.a2" for id in official["withheld_documents"]))
    run = shutil.copytree(oracles.parent / official["predictions"], tmp_path / "run", ignore=withheld)
    run.chmod(0o700)
    arguments = ("events", corpora / "bionlp09", run, "--approximate-span", "--approximate-recursive")
    absent, empty = official["all_total_when_files_are_absent"], official["all_total_when_files_are_empty"]

    default = figures(*arguments)
    assert empty == official_row(default["total"])
    assert absent == official_row(default["differences"][0]["figures"])
    assert default["differences"][0]["reasons"][0]["documents"] == sorted(official["withheld_documents"])
    assert absent == official_row(figures(*arguments, "--compat", "bionlp09")["total"])
    for id in official["withheld_documents"]:
        (run / f"{id}.a2").touch()
    assert empty == official_row(figures(*arguments, "--compat", "bionlp09")["total"])
