"""Tests that a file gives one result however it is cut into blocks and batches, and that costly files are refused."""

import gzip
import json
import random
import tracemalloc
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from metaserver.cli import main
from textmining import progress
from textmining.files import disk_lists, file, limits, loader, xml_records
from textmining.files.corpus import attach_annotations, load_annotated, load_corpus
from textmining.files.disk_lists import DiskList
from textmining.files.file import wrap_text
from textmining.files.format import list_writable
from textmining.files.json_stream import read_records
from textmining.files.loader import load
from textmining.files.sources import Upload
from textmining.files.syntax import parse_json
from textmining.files.writer import write, write_texts
from textmining.model import Collection, Document, FormatError, Mention, title_and_abstract


def build_corpus(size):
    """Only the last document has a type, a score and an attribute, on which the layout of some formats depends."""
    sections = title_and_abstract('β-Tax "binds"', "It binds <p53> & more.")
    documents = [
        Document(f"d{number}", sections, [Mention(0, [(0, 5)], "β-Tax"), Mention(1, [(10, 13)], "p53")])
        for number in range(size)
    ]
    documents[-1].mentions.append(Mention(1, [(3, 8)], "binds", "Verb", ["GO:1"], 0.5, attributes={"tense": "now"}))
    return Collection(documents, attributes={"source": "ours"})


@contextmanager
def in_small_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file, "BLOCK_BYTES", 61)
        patch.setattr(loader, "BLOCK_BYTES", 61)
        patch.setattr(file, "MAX_BLANK_BLOCKS", 1000)
        patch.setattr(disk_lists, "BATCH_SIZE", 500)
        patch.setattr(disk_lists, "_MAX_OPEN_DOCUMENTS", 1)
        yield


def copy_to_memory(collection):
    return replace(collection, documents=list(collection.documents), problems=list(collection.problems))


@pytest.mark.parametrize("format", [name for name in list_writable() if name != "litcovid"])
def test_blocks_and_batches_do_not_change_the_result(format):
    corpus = build_corpus(7)
    whole = write(corpus, format)
    expected = load(Upload("file", whole.data), format)

    with in_small_pieces():
        batched = write(replace(corpus, documents=disk_lists.list_like(DiskList(), corpus.documents)), format)
        found = load(Upload("file", whole.data), format, on_disk=True)

    assert copy_to_memory(found) == expected
    assert batched.problems == whole.problems
    if whole.suffix == ".json":
        assert json.loads(batched.content) == json.loads(whole.content)
    else:
        assert batched.content == whole.content


def test_gold_in_any_order_is_joined_on_disk():
    corpus = build_corpus(9)
    rows = [*write(corpus, "chemdner").content.splitlines(), "other\tT\t0\t1\tx\tGene", "d1\tT\t0\t2\twrong\tGene"]
    random.Random(1).shuffle(rows)
    texts, gold = Upload("texts", write_texts(corpus).data * 2), Upload("gold", "\r\n".join(rows).encode())
    expected = attach_annotations(load_corpus(texts), load(gold), "gold")

    with in_small_pieces():
        annotations = load(gold, "chemdner", on_disk=True)
    found = attach_annotations(load_corpus(texts, on_disk=True), load(gold, on_disk=True), "gold")

    assert copy_to_memory(annotations) == load(gold)
    assert copy_to_memory(found) == expected
    assert [len(each.mentions) for each in expected.documents] == [2, 3, 2, 2, 2, 2, 2, 2, 3]
    assert len(expected.problems) == 9 + 2


def test_lines_that_alternate_between_documents_are_not_read_again_and_again(monkeypatch):
    lines = [
        f"{id}\t{start}\t{start + 3}\tTax\tGene\n{id}\tCID\tD{start}\tD1\n" for start in range(300) for id in (1, 2, 3)
    ]
    run = Upload("run", "".join(lines).encode())
    expected, decode, sizes = load(run, "pubtator"), disk_lists._decode, []

    def decode_and_count(data):
        sizes.append(len(data))
        return decode(data)

    monkeypatch.setattr(disk_lists, "_decode", decode_and_count)
    with in_small_pieces():
        found = load(run, "pubtator", on_disk=True)

    assert 0 < sum(sizes) < 50 * len(run.data)
    assert copy_to_memory(found) == expected
    assert [(len(each.mentions), len(each.relations)) for each in expected.documents] == [(300, 300)] * 3


def test_the_last_document_decides_whether_spaces_after_titles_count():
    text = "1|t|Tax  \n1|a|binds\n\n2|t|Tax  \n2|a|binds\n2\t4\t9\tbinds\tVerb\n"

    with in_small_pieces():
        first, second = load(Upload("file", text.encode()), on_disk=True).documents

    assert (first.sections[0].text, second.mentions[0].spans) == ("Tax", [(0, 5)])


def test_damaged_json_gives_what_parsing_it_whole_gives():
    text, draw = json.dumps([{"a": [1.5e10, 'é\\"', None]}, {"b": {"c": []}}] * 4, indent=1), random.Random(1)

    def attempt(read):
        try:
            return read()
        except FormatError as error:
            return error.place.partition(",")[0]

    for _ in range(300):
        at = draw.randrange(3, len(text))
        damaged = text[:at] + draw.choice(["", ",", "]", "}", "x", " "]) + text[at + draw.choice([0, 1, 999]) :]
        with in_small_pieces():
            found = attempt(lambda: [item for _, item in read_records(wrap_text(damaged))])  # noqa: B023
        assert found == attempt(lambda: parse_json(damaged)), damaged  # noqa: B023


@pytest.mark.parametrize("format", ["pubtator", "bioc-xml", "bioc-json", "jsonl", "chemdner", "conll"])
def test_documents_are_not_kept_in_memory(format, monkeypatch, tmp_path):
    sections = title_and_abstract("Tax binds.", "x" * 20_000)
    documents = [Document(str(number), sections, [Mention(0, [(0, 3)], "Tax", "Gene")]) for number in range(100)]
    write(Collection(documents), format, texts_only=format == "chemdner").save(tmp_path / "in")
    for module, name in ((file, "BLOCK_BYTES"), (disk_lists, "BATCH_SIZE"), (disk_lists, "_KEPT_IN_MEMORY")):
        monkeypatch.setattr(module, name, 30_000)
    monkeypatch.setattr(disk_lists, "_MAX_OPEN_DOCUMENTS", 2)

    tracemalloc.start()
    collection = load_annotated(tmp_path / "in", format, on_disk=True)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    write(collection, "jsonl").save(tmp_path / "out")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert max(kept, peak) < (tmp_path / "out").stat().st_size / 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (gzip.compress(b"\n" * 5_000_000, 1), "grows over 100 times"),
        (b"1|t|Tax\n" + b" \n" * 10_000, "blank lines"),
        (b"1|t|Tax\n1|a|" + b"a" * 20_000, "a line may have"),
        (b"Tax binds. " * 2000, "a document may have 10,000 characters"),
        (b"<collection>" + b"<a/>" * 2000, "100 XML elements"),
        (b"<collection>" + (b"<document><id>1</id></document>" + b"<a/>" * 50) * 20, "100 XML elements"),
        (b'{"documents": [{"passages": [' + b"[]," * 2000, "100 JSON values"),
        (b"1|t|Tax\n" + b"1\t0\t3\tTax\tGene\n" * 200, "100 annotations"),
        (b'[{"denotations": []}' + b",{}" * 200 + b"]", "nearly all of them empty"),
        (b"1|t|Tax\n" + b"#\n" * 200, "over 100 lines"),
        (b"Tax B-Gene\nbinds O\n" * 100, "100 tokens"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_costly_file_is_refused(data, words, monkeypatch):
    monkeypatch.setattr(file, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 10_000)
    for module, name in ((limits, "MAX_PARTS"), (xml_records, "MAX_PARTS"), (limits, "MAX_SKIPPED")):
        monkeypatch.setattr(module, name, 100)

    with pytest.raises(FormatError, match=words):
        load(Upload("file", data))


def test_a_late_refusal_leaves_the_output_as_it_was(tmp_path):
    (tmp_path / "in").write_text("".join(f"{id}|t|Tax\n" for id in [*range(30), "a%2Fb", "a/b"]))
    (output := tmp_path / "out.zip").write_text("earlier")

    with in_small_pieces():
        result = CliRunner().invoke(main, ["convert", str(tmp_path / "in"), "--to", "text", "-o", str(output)])

    assert (result.exit_code, output.read_text()) == (2, "earlier")
    assert "two documents have the id a%2Fb" in result.stderr


def test_only_a_slow_command_shows_progress(tmp_path, monkeypatch):
    (tmp_path / "in").write_text("1|t|Tax\n2|t|Rex\n")
    arguments = ["convert", str(tmp_path / "in"), "--to", "pubtator"]
    quick = CliRunner().invoke(main, arguments)
    monkeypatch.setattr(progress, "LOG_WAITS", (0, 0))

    slow = CliRunner().invoke(main, arguments)

    assert (quick.stderr, quick.stdout) == ("", slow.stdout)
    assert "Writing: 50 %\n" in slow.stderr


def test_progress_is_that_of_the_outermost_loop(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_WAITS", (0, 0))

    with progress.show_progress():
        for _ in progress.track("ab", "Writing"):
            next(progress.track("xyz", "Reading"))
        progress.report("Saving rows", 1200)

    lines = ["Writing: 0 %"] * 2 + ["Writing: 50 %"] * 2 + ["Saving rows: 1,200 so far"]
    assert capsys.readouterr().err.splitlines() == lines
