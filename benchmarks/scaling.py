"""Ten times the servers, documents, batch or text, one at a time: time and memory should grow at most tenfold."""

import os
import random
import re
from typing import NamedTuple

from benchmarks.bench import SET_UPS, SLUG, Bench, heading, installed, row
from benchmarks.load import Load, run
from metaserver.demo import SAMPLE_DIR
from tests.support.installation import toml

SECONDS = 10


class Work(NamedTuple):
    servers: int = 15
    documents: int = 2000
    batch: int = 1
    characters: int = 1000
    rate: float = 1


PAIRS = {
    "Servers": ("servers", Work()),
    "Documents": ("documents", Work(documents=20_000)),
    "Documents a request": ("batch", Work(batch=100, rate=0.1)),
    "Characters a text": ("characters", Work(characters=4000)),
}


def write_corpus(bench: Bench, work: Work) -> list[dict[str, str]]:
    words, chance = re.findall(r"[a-z]+", (SAMPLE_DIR / "abstracts.pubtator").read_text()), random.Random(7)
    with (bench.folder / "corpus.txt").open("w") as file:
        for id in range(1, work.documents + 1):
            text = " ".join(chance.choices(words, k=work.characters // 4))[: work.characters].strip()
            file.write(f"{id}|t|Document {id}\n{id}|a|{text}\n\n")
    return [{"slug": "abstracts", "provider": "abstracts", "path": "corpus.txt"}]


def import_cost(bench: Bench, corpora: list[dict[str, str]]) -> tuple[float, float]:
    """Processor seconds and peak megabytes of `apply`."""
    (bench.folder / "import.toml").write_text(toml({"slug": SLUG, "name": "Bench", "corpora": corpora}))
    _, status, usage = os.wait4(bench.start("apply", "import.toml").pid, 0)
    assert status == 0, bench.log()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(set_up: str, work: Work) -> tuple[str, list[float]]:
    with installed(set_up) as bench:
        bench.start_serving()
        imported = import_cost(bench, corpora := write_corpus(bench, work))
        load = Load("", work.servers, rate=work.rate, window={"batch": work.batch}, challenge={"corpora": corpora})
        measured = run(bench, load, SECONDS, weigh_every=1)
        return measured.answered, [*imported, measured.processor_seconds, max(measured.megabytes.values())]


def main() -> None:
    heading("Work", "Set-up", "Answered", "Import, s", "Import, MB", "Window, s", "Window, MB")
    for name, (field, small) in PAIRS.items():
        large = small._replace(**{field: getattr(small, field) * 10})
        for set_up in SET_UPS:
            (_, before), (answered, after) = measure(set_up, small), measure(set_up, large)
            growth = [f"{less:.3g} → {more:.4g}" for less, more in zip(before, after, strict=True)]
            row(f"{name}: {getattr(small, field):,} → {getattr(large, field):,}", set_up, answered, *growth)


if __name__ == "__main__":
    main()
