"""Whole processes of `convert` and `apply` on large corpora, with bconv as the peer, and on files made to be costly.

Run alone, from the checkout:  .venv/bin/python -m benchmarks.large_files [--abstracts 200000] [--from bioc-xml]
"""

import argparse
import gzip
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import heading, row

PEER_ABSTRACTS, MENTIONS, WORDS = 7_000, 134_000, 125
MAX_MEGABYTES = 500
BCONV = "import sys, bconv; bconv.dump(bconv.load(sys.argv[1], 'pubtator', mode='collection'), sys.argv[2], 'bioc_xml')"
CHALLENGE = """
slug = "large"
name = "Large"

[[corpora]]
slug = "test"
path = "texts.tsv"
gold = "gold.tsv"
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    message: str

    def format(self) -> list[str]:
        return [f"{self.wall:.1f}", f"{self.cpu:.1f}", f"{self.megabytes:.0f}"]


def run(folder: Path, *arguments: str, status: int = 0) -> Cost:
    # An installed copy has its bytecode compiled, as the peer has.
    variables = {"PYTHONDONTWRITEBYTECODE": "", "METASERVER_DATA_DIR": str(folder / "data"), "DATABASE_URL": ""}
    environment = {name: value for name, value in (os.environ | variables).items() if value}
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr
        message = process.stderr.read().decode()
        _, found, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(found) != status:
        sys.exit(f"{' '.join(arguments)} ended unexpectedly: {message}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, message)


def convert(folder: Path, source: str, target: str, output: str, *options: str, status: int = 0) -> Cost:
    return run(folder, "-m", "metaserver", "convert", source, "--to", target, "-o", output, *options, status=status)


def write_corpus(folder: Path, size: int) -> None:
    """Write one corpus as PubTator, and as CHEMDNER's two tables. An abstract has 19 mentions and 2 relations."""
    draw = random.Random(1)
    vocabulary = ["".join(draw.choices("acehilmnorst", k=draw.randint(3, 10))) for _ in range(20_000)]
    with (
        (folder / "corpus.txt").open("w") as pubtator,
        (folder / "texts.tsv").open("w") as texts,
        (folder / "gold.tsv").open("w") as gold,
    ):
        for number in range(size):
            id, words = 10_000_000 + number, draw.choices(vocabulary, k=WORDS)
            title, abstract = " ".join(draw.choices(vocabulary, k=8)), " ".join(words)
            pubtator.write(f"{id}|t|{title}\n{id}|a|{abstract}\n")
            texts.write(f"{id}\t{title}\t{abstract}\n")
            count = MENTIONS * (number + 1) // PEER_ABSTRACTS - MENTIONS * number // PEER_ABSTRACTS
            for index in sorted(draw.sample(range(WORDS), count)):
                start = index + sum(map(len, words[:index]))
                end, origin = start + len(words[index]), len(title) + 1
                rest = f"{words[index]}\t{draw.choice(['Chemical', 'Disease'])}\tD{draw.randrange(9000):06}\n"
                pubtator.write(f"{id}\t{origin + start}\t{origin + end}\t{rest}")
                gold.write(f"{id}\tA\t{start}\t{end}\t{rest}")
            pubtator.writelines(
                f"{id}\tCID\tD{draw.randrange(9000):06}\tD{draw.randrange(9000):06}\n" for _ in range(2)
            )
            pubtator.write("\n")


def compare_with_bconv(folder: Path) -> None:
    write_corpus(folder, PEER_ABSTRACTS)
    run(folder, "-m", "metaserver", "convert", "--help")  # compiles the bytecode
    ours, peer = (
        convert(folder, "corpus.txt", "bioc-xml", "ours.xml"),
        run(folder, "-c", BCONV, "corpus.txt", "peer.xml"),
    )
    for name in ("ours.xml", "peer.xml"):
        with (folder / name).open() as lines:
            if (found := sum(line.count("</annotation>") for line in lines)) != MENTIONS:
                sys.exit(f"{name} has {found:,} annotations, not {MENTIONS:,}.")
    heading(f"{PEER_ABSTRACTS:,} abstracts to BioC XML", "Time, s", "Processor, s", "Memory, MB", "Target")
    row("metaserver convert", *ours.format(), "less time and memory than bconv")
    row("bconv", *peer.format(), "")


def measure_sizes(folder: Path, sizes: list[int], formats: list[str]) -> None:
    (folder / "challenge.toml").write_text(CHALLENGE)
    run(folder, "-m", "metaserver", "invite", "organizer@example.org")  # creates the database
    shutil.copytree(folder / "data", folder / "empty")
    heading("Command", "Abstracts", "Time, s", "Processor, s", "Memory, MB", "Target")
    for size in sizes:
        write_corpus(folder, size)
        shutil.copytree(folder / "empty", folder / "data", dirs_exist_ok=True)
        costs = {"convert PubTator to BioC XML": convert(folder, "corpus.txt", "bioc-xml", "out.xml")}
        costs["apply, with a separate gold"] = run(folder, "-m", "metaserver", "apply", "challenge.toml")
        with (folder / "gold.tsv").open("a") as gold:
            gold.write("10000000\tT\t0\t1\t\tChemical\n")
        costs["apply, with that gold corrected"] = run(folder, "-m", "metaserver", "apply", "challenge.toml")
        for format in formats:
            costs[f"convert PubTator to {format}, zipped"] = convert(folder, "corpus.txt", format, "packed.zip")
            costs[f"convert zipped {format} to PubTator"] = convert(folder, "packed.zip", "pubtator", "out.txt")
        for name, cost in costs.items():
            row(name, f"{size:,}", *cost.format(), f"under {MAX_MEGABYTES} MB")
        shutil.rmtree(folder / "data")


def write_costly_files(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield what each file is, and its name. They are written in pieces, since a child inherits our peak memory."""
    with (
        zipfile.ZipFile(folder / "blank.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("blank.txt", "w") as member,
    ):
        member.writelines(b"\n" * 2**20 for _ in range(900))
    yield "a 4 MB zip of blank lines", "blank.zip"
    with gzip.open(folder / "line.gz", "wb", 1) as packed:
        packed.writelines(b"a" * 2**20 for _ in range(900))
    yield "a 4 MB gzip of one line", "line.gz"
    for what, start, part in (
        ("blank lines", "", "\n"),
        ("one line", "1|t|Title\n1|a|", "a"),
        ("empty XML elements", "<collection>", "<a/>"),
        ("empty JSON objects", "[", "{},"),
        ("empty JSON arrays in a document", '{"documents": [{"passages": [', "[],"),
        ("comments", "1|t|Title\n", "#\n"),
    ):
        with (folder / "plain").open("w") as plain:
            plain.write(start)
            plain.writelines(part * (2**20 // len(part)) for _ in range(32))
        yield f"32 MB of {what}", "plain"


def measure_refusals(folder: Path) -> None:
    heading("Refused by convert", "Time, s", "Processor, s", "Memory, MB", "Message")
    for what, name in write_costly_files(folder):
        cost = convert(folder, name, "bioc-xml", "never.xml", status=2)
        row(what, *cost.format(), cost.message.partition("Error: ")[2].partition("\n")[0][:100])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peer", "sizes", "refusals"], help="peer, sizes or refusals")
    parser.add_argument("--abstracts", type=int, nargs="+", default=[5_000, 20_000])
    parser.add_argument("--from", dest="formats", nargs="+", default=[], help="also write and read these formats")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if "peer" in options.parts:
            compare_with_bconv(Path(name))
        if "sizes" in options.parts:
            measure_sizes(Path(name), options.abstracts, options.formats)
        if "refusals" in options.parts:
            measure_refusals(Path(name))


if __name__ == "__main__":
    main()
