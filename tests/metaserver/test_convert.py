"""Tests of the `convert` command."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from metaserver import library
from metaserver.cli import COMMANDS, main

TEXTS = "7\tAspirin\tEased asthma\n8\tNothing\t\n"
GOLD = "7\tA\t6\t12\tasthma\tDisease\tD2\n"
PUBTATOR = "7|t|Aspirin\n7|a|Eased asthma\n7\t14\t20\tasthma\tDisease\tD2\n\n8|t|Nothing\n8|a|\n\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name, content in {"texts.tsv": TEXTS, "gold.tsv": GOLD, "corpus.txt": PUBTATOR}.items():
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def convert(arguments, status=0):
    result = CliRunner().invoke(main, ["convert", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def test_every_command_in_the_table_loads():
    assert [main.get_command(None, name).name for name in COMMANDS] == list(COMMANDS)


def test_two_tables_become_one_file_without_django():
    arguments = [sys.executable, "-X", "importtime", "-m", "metaserver", "convert", "gold.tsv", "--to", "PubTator"]

    done = subprocess.run([*arguments, "--texts", "texts.tsv"], capture_output=True, text=True, check=True)

    assert done.stdout == PUBTATOR
    assert "textmining.formats" in done.stderr and "django" not in done.stderr and "Warning" not in done.stderr


def test_one_file_becomes_two_tables(folder):
    lossy, whole = convert("corpus.txt --to chemdner"), convert("corpus.txt --to chemdner --save-texts saved.tsv")

    assert "corpus.txt, line 1: chemdner cannot hold texts" in lossy.stderr
    assert (whole.stdout, (folder / "saved.tsv").read_text(), whole.stderr) == (GOLD, TEXTS, "")


@pytest.mark.parametrize(
    ("format", "output"), [("standoff", "out"), ("standoff", "out.zip"), ("bioc-xml", "out.gz"), ("bioc-json", "o.zip")]
)
def test_what_is_saved_converts_back(format, output):
    assert convert(f"corpus.txt --to {format} -o {output}").output == ""

    assert convert(f"{output} --to pubtator").stdout == PUBTATOR


def test_several_files_on_standard_output_are_a_zip(folder):
    (folder / "out").write_bytes(convert("corpus.txt --to text").stdout_bytes)

    assert convert("out --to chemdner").stdout == TEXTS


def test_a_misplaced_mention_is_a_located_warning(folder):
    (folder / "gold.tsv").write_text(GOLD + GOLD.replace("6\t12", "0\t5") * 60)

    result = convert("gold.tsv --texts texts.tsv --to becalm-json")

    assert len(json.loads(result.stdout)) == 61
    assert result.stderr.startswith("Warning: gold.tsv, line 2: these offsets cover 'Eased', not 'asthma'.")
    assert "10 more; --all-warnings" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent --to pubtator", "absent: cannot be read"),
        ("gold.tsv --to pubtator", "gold.tsv, line 1: pubtator needs the text of document 7"),
        ("gold.tsv --to pubtator --texts gold.tsv", "annotations but no texts"),
        ("corpus.txt --from bioc-json --to pubtator", "corpus.txt, line 1, column"),
        ("corpus.txt --to pubmed-xml", "is not one of"),
        ("corpus.txt --to standoff -o gold.tsv", "needs a folder or a .zip"),
        ("corpus.txt --to pubtator -o absent/out", "absent/out: cannot be written"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, words):
    result = convert(arguments, status=2)

    assert words in result.stderr and result.stdout == ""


def test_the_library_reads_writes_and_warns(folder):
    collection = library.read("gold.tsv", texts="texts.tsv")
    assert library.write(collection, "out.txt", "pubtator") == [] and (folder / "out.txt").read_text() == PUBTATOR

    collection.documents[0].labels.append(library.Label("relevant"))
    with pytest.warns(library.FormatWarning, match="cannot hold labels of documents: 1 case"):
        library.write(collection.documents, "out.txt", "pubtator")

    (folder / "out.txt").write_text(PUBTATOR.replace("14\t20", "13\t19"))
    with pytest.warns(library.FormatWarning, match="out.txt, line 3: these offsets cover"):
        assert len(library.read("out.txt").problems) == 1


def test_a_document_id_cannot_leave_the_folder(folder):
    document = library.Document("../10.1/x", library.title_and_abstract("Title", ""))

    with pytest.warns(library.FormatWarning, match="cannot hold the document id"):
        library.write([document], folder / "out", "standoff")

    assert sorted(path.name for path in (folder / "out").iterdir()) == ["%2E.%2F10.1%2Fx.ann", "%2E.%2F10.1%2Fx.txt"]


def test_the_texts_and_the_annotations_cannot_share_a_file(tmp_path):
    source, target = tmp_path / "corpus.txt", tmp_path / "out.tsv"
    source.write_text("1|t|Gout\n1|a|None.\n1\t0\t4\tGout\tDisease\n")

    result = CliRunner().invoke(
        main, ["convert", str(source), "--to=chemdner", f"--output={target}", f"--save-texts={target}"]
    )

    assert (result.exit_code, target.exists()) == (2, False)
    assert "name the same file" in result.stderr
