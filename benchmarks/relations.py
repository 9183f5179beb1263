"""Whole processes of `metaserver score relations`, on 10,000 and on 100,000 relations.

Run alone, from the checkout:  .venv/bin/python -m benchmarks.relations
"""

import json
import random
import sys
import tempfile
from itertools import product
from pathlib import Path

from benchmarks.scoring import MAX_FOR_TEN_TIMES, Cost, run_once

SIZES = (10_000, 100_000)
TYPES = ("ACTIVATOR", "INHIBITOR", "SUBSTRATE", "ANTAGONIST")


def write_files(folder: Path, relations: int, per_document: int) -> tuple[list[str], int]:
    """Write DrugProt's tables, with a fifth of the run's types wrong. Also return how many relations are right."""
    draw, right = random.Random(relations), 0
    side = int(per_document**0.5) + 1  # the number of chemicals in a document, and of genes
    pairs = list(product(range(side), range(side, 2 * side)))
    paths = [folder / "gold.tsv", folder / "run.tsv", folder / "entities.tsv"]
    with paths[0].open("w") as gold, paths[1].open("w") as run, paths[2].open("w") as entities:
        for id in range(1, relations // per_document + 1):
            for number in range(2 * side):
                type = "CHEMICAL" if number < side else "GENE"
                entities.write(f"{id}\tT{number}\t{type}\t{10 * number}\t{10 * number + 4}\tname\n")
            for chemical, gene in draw.sample(pairs, per_document):
                type, other = draw.sample(TYPES, 2)
                is_right = draw.random() < 0.8
                right += is_right
                gold.write(f"{id}\t{type}\tArg1:T{chemical}\tArg2:T{gene}\n")
                run.write(f"{id}\t{type if is_right else other}\tArg1:T{chemical}\tArg2:T{gene}\n")
    return [str(paths[0]), str(paths[1]), "--entities", str(paths[2])], right


def measure(folder: str, relations: int, per_document: int) -> Cost:
    files, right = write_files(Path(folder), relations, per_document)
    arguments = ["-m", "metaserver", "score", "relations", *files, "--measure", "type_macro_f1", "--json"]
    cost, output = run_once(arguments, folder)
    if (micro := json.loads(output)["micro"])["tp"] != right:
        sys.exit(f"The score is wrong: {micro}, where {right} relations are right.")
    return cost


def main() -> None:
    print("| Relations on each side | In each document | CPU time, with the bootstrap | Memory |")
    print("| ---: | ---: | ---: | ---: |")
    growths = []
    with tempfile.TemporaryDirectory() as folder:
        measure(folder, 10, 10)  # compiles
        for is_one_document in (False, True):
            costs = []
            for size in SIZES:
                per_document = size if is_one_document else 10
                costs.append(cost := measure(folder, size, per_document))
                print(f"| {size:,} | {per_document:,} | {cost.cpu:.2f} s | {cost.megabytes:,.0f} MB |")
            growths += [costs[1].cpu / costs[0].cpu, costs[1].megabytes / costs[0].megabytes]
    print(f"\nTen times the relations cost at most {max(growths):.1f}× as much (limit {MAX_FOR_TEN_TIMES}×).")
    sys.exit(max(growths) > MAX_FOR_TEN_TIMES)


if __name__ == "__main__":
    main()
