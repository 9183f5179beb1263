"""Tests of the `consensus` command, which merges annotation files."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.consensus import SYSTEMS, experiment
from metaserver import library
from metaserver.commands.consensus import consensus
from textmining.consensus.summaries import format_lexicon
from textmining.providers import ServedText
from textmining.reference.taggers import DictionaryTagger, read_dictionary

pytestmark = pytest.mark.filterwarnings("ignore::metaserver.library.FormatWarning")
TEXT = "1|t|Aspirin and asthma\n1|a|No ASPIRIN in severe asthma.\n"
SECOND = "\n2|t|Asthma\n2|a|Nothing more.\n2\t0\t6\tAsthma\tDisease\tD001249\n"
ASPIRIN, AGAIN = "1\t0\t7\tAspirin\tChemical\tD001241\n", "1\t22\t29\tASPIRIN\tChemical\tD001241\n"
ASTHMA, SEVERE = "1\t40\t46\tasthma\tDisease\tD001249\n", "1\t33\t46\tsevere asthma\tDisease\t-1\n"
TABLE = (
    "DOCUMENT_ID\tSECTION\tINIT\tEND\tSCORE\tANNOTATED_TEXT\tTYPE\tDATABASE_ID\n"
    "1\tA\t21\t27\t1\tasthma\tDISEASE\tD001249\n1\tA\t3\t10\t1\tASPIRIN\tCHEMICAL\tD001241\n"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "a.txt": TEXT + ASPIRIN + AGAIN + ASTHMA + SECOND,
        "b.txt": TEXT + ASPIRIN + SEVERE + SECOND,
        "c.tsv": TABLE,
        "short.txt": TEXT + ASPIRIN + ASTHMA,
        "other.txt": TEXT.replace("No", "An") + ASPIRIN,
        "untyped.tsv": "1\tA:3:10\t1\t0.9\tASPIRIN\n",
        "whole.txt": ASTHMA,
        "classes.txt": (TEXT + ASTHMA + SECOND).replace("Disease", "Modifier"),
        "diseases.txt": TEXT + ASTHMA + SECOND,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return lambda line: CliRunner().invoke(consensus, line.split())


def test_files_of_different_formats_are_merged_in_any_order(run):
    result = run("a.txt b.txt c.tsv --to bioc-json -o merged.json")

    merged = library.read("merged.json")
    assert result.exit_code == 0 and merged.attributes["origin"] == "machine-made"
    assert [[(m.text, m.type, m.attributes["sources"]) for m in each.mentions] for each in merged.documents] == [
        [("Aspirin", "Chemical", "a|b"), ("ASPIRIN", "Chemical", "a|c"), ("asthma", "Disease", "a|b|c")],
        [("Asthma", "Disease", "a|b")],
    ]
    assert run("c.tsv b.txt a.txt --to bioc-xml").stdout == run("a.txt b.txt c.tsv --to bioc-xml").stdout
    unanimous = library.consensus(["a.txt", "b.txt", "c.tsv"], min_votes=3)
    assert [m.text for each in unanimous.documents for m in each.mentions] == ["asthma"]


def test_a_file_with_texts_abstains_on_documents_that_it_lacks_and_a_table_does_not(run):
    assert library.consensus(["a.txt", "short.txt"]).documents[1].mentions[0].attributes["votes"] == "1/1"
    assert library.consensus(["a.txt", "c.tsv"]).documents[1].mentions == []
    assert "lacks 1 of the documents" in run("a.txt short.txt --to pubtator").stderr


def test_cooccurrences_of_one_pair_of_types(run):
    def rows(pair):
        return run(f"a.txt b.txt --to cooccurrences --pair {pair}").stdout.splitlines()[2:]

    assert [row.split("\t")[:3] for row in rows("disease,chemical")] == [["Chemical", "Disease", "Aspirin"]]
    assert rows("Disease,Disease") == []
    assert "The types are: Chemical, Disease" in run("a.txt b.txt --to cooccurrences --pair Gene,Disease").stderr
    assert run("a.txt b.txt --to lexicon --pair Chemical,Disease").exit_code == 2


def test_mentions_without_a_type_take_the_one_named(run):
    result = run("a.txt untyped.tsv --type chemical --to pubtator")

    assert [line for line in result.stdout.splitlines() if "\t" in line] == [AGAIN.strip() + "\t1.0"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.txt", "two systems at least"),
        ("a.txt ./a.txt", "named twice"),
        ("a.txt missing.txt", "missing.txt"),
        ("a.txt b.txt --min-votes 3", "there are 2 systems"),
        ("a.txt b.txt --min-votes 1 --method union", "no minimum"),
        ("a.txt b.txt --method weighted", "need gold"),
        ("a.txt b.txt --gold short.txt", "two of the files' documents"),
        ("a.txt b.txt --gold classes.txt", "Its types: Modifier"),
        ("a.txt other.txt", "document 1 has another text"),
        ("a.txt untyped.tsv", "one type at a time"),
        ("c.tsv whole.txt", "--texts"),
        ("a.txt b.txt -o b.txt", "overwrite"),
    ],
)
def test_what_cannot_be_merged_is_refused_with_its_cause(run, line, cause):
    result = run(f"{line} --to bioc-xml")

    assert result.exit_code == 2 and cause in result.stderr


def test_files_are_compared_with_gold(run):
    rows = [line.split("\t") for line in run("b.txt c.tsv --gold a.txt --to comparison").stdout.splitlines()[1:]]

    assert rows[0] == ["name", "kind", "type", "tp", "fp", "fn", "precision", "recall", "f1"]
    assert {row[0]: row[3:6] for row in rows if row[2] == "all" and row[0] != "Weighted votes"} == {
        **{"b": ["2", "1", "2"], "c": ["2", "0", "2"]},
        **{"Votes": ["0", "1", "4"], "Union": ["4", "1", "0"]},
    }
    assert "needs --gold" in run("b.txt c.tsv --to comparison").stderr
    assert "it has no Chemical" in run("a.txt b.txt --gold diseases.txt --to pubtator").stderr


def test_the_lexicon_and_the_cooccurrences(run):
    note, *lexicon = run("a.txt b.txt c.tsv --to lexicon").stdout.splitlines()

    assert note.startswith("# Machine-made")
    assert lexicon == [
        "term\ttype\tidentifiers\tfrequency\tagreement",
        "ASPIRIN\tChemical\tD001241\t2\t0.6667",
        "Asthma\tDisease\tD001249\t2\t0.8334",
    ]
    assert run("a.txt b.txt c.tsv --to cooccurrences").stdout.splitlines()[2:] == [
        "Chemical\tDisease\tASPIRIN\tD001241\tAsthma\tD001249\t1\t1\t2\t0.0"
    ]


def test_the_reference_server_loads_a_lexicon_of_awkward_terms_that_no_spreadsheet_runs(tmp_path):
    terms = ["=SUM(A1)", "#2 oil", '"a, b"', "-OH", "term", "1,2-diol", "β\tcell"]
    mentions = [library.Mention(0, [(0, len(term))], term, "Chemical", ["D1", "D2"]) for term in terms]
    (path := tmp_path / "lexicon.tsv").write_text(format_lexicon([library.Document("1", mentions=mentions)], "a, b"))

    loaded, problems = read_dictionary(path)

    assert not problems and not any(line[0] in '=-#"' for line in path.read_text().splitlines()[1:])
    assert sorted(loaded) == sorted((term.replace("\t", " "), "CHEMICAL", "D1|D2") for term in terms)
    assert [each.term.text for each in DictionaryTagger(loaded)(ServedText("1", "A 1,2-diol", ""))] == ["1,2-diol"]


def test_the_command_imports_no_django(run):
    script = (
        "import sys; from metaserver.cli import main\n"
        "main('consensus a.txt b.txt --to pubtator'.split(), standalone_mode=False); assert 'django' not in sys.modules"
    )

    assert ASPIRIN.strip() in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.slow
def test_on_bc5cdr_the_consensus_beats_each_of_three_generated_systems(corpora):
    gold = library.read(corpora / "bc5cdr" / "CDR_DevelopmentSet.PubTator.txt").documents

    f1 = {name: each["f1"] for name, each in experiment(gold, seed=1, rules=["Votes", "Weighted votes"]).items()}

    assert min(f1["Votes"], f1["Weighted votes"]) > max(f1[name] for name in SYSTEMS) + 0.05
    manual = (Path(__file__).parents[2] / "docs" / "consensus.md").read_text()
    stated = dict(re.findall(r"^\| ([\w ,-]+) \| [\d.]+ \| [\d.]+ \| ([\d.]+) \|", manual, re.MULTILINE))
    assert {name: f"{value:.3f}" for name, value in f1.items()}.items() <= stated.items()
