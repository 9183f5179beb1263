"""Real models, through `metaserver connect` to a score. Only `make test-models` runs this, as it needs the extras."""

import json
import os
import re

import pytest

from tests.e2e.test_queue_journey import TOKENS, Caller
from tests.support.connecting import Connection, register_connected, wait_for_score
from tests.support.installation import wait_for
from tests.support.stored import in_shell

# BERT cuts "Wroclaw" into pieces. The long text has far more than its 512 tokens, and names at its very end.
PEOPLE, PLACES = ("Angela Merkel", "Barack Obama"), ("Paris", "Wroclaw", "Germany")
FILLER = "After that, the meeting went on for a while, and nobody had anything more to say. "
TEXTS = [
    "A visit\nIt was sunny 😀 when Angela Merkel met Barack Obama in Paris.",
    f"A long day\nAngela Merkel arrived in Paris. {FILLER * 60}Then Barack Obama flew from Germany to Wroclaw.",
]


def write_gold(path):
    def find(text):
        for label, names in (("PERSON", PEOPLE), ("PLACE", PLACES)):
            for found in re.finditer("|".join(names), text):
                yield {"start": found.start(), "end": found.end(), "label": label}

    lines = [{"id": str(number), "text": text, "spans": list(find(text))} for number, text in enumerate(TEXTS, 1)]
    path.write_text("\n".join(map(json.dumps, lines)))


@pytest.mark.parametrize(
    "target",
    [
        "transformers:dslim/bert-base-NER --map PER=PERSON --map LOC=PLACE",
        "spacy:en_core_web_sm --map GPE=PLACE",
    ],
)
def test_a_real_model_is_scored_on_an_emoji_and_a_long_text(installation, target):
    assert len(TEXTS[1]) >= 5000
    write_gold(installation.folder / "news.jsonl")
    installation.serve()
    installation.apply(
        {
            "slug": "trial",
            "name": "Trial",
            "phases": [{"slug": "practice", "kind": "practice", "starts": "2020-01-01T00:00:00Z"}],
            "tasks": [{"slug": "names", "published": True}],
            "corpora": [{"slug": "news", "path": "news.jsonl", "split": "training"}],
            "servers": [register_connected("model", types=["PERSON", "PLACE"])],
        }
    )
    with Connection(installation, "model", *target.split(), command=[os.environ["TEST_MODELS_COMMAND"]]) as model:
        team = Caller(installation, in_shell(installation, TOKENS).split()[1])
        model.wait_until_connected(timeout=900)  # the first run downloads the model
        (entry,) = team("GET", "servers/")["results"]
        (queue,) = team("POST", "queues/", {"corpus": "news", "servers": [entry["id"]]}, 201)
        team("POST", f"queues/{queue['id']}/start/")
        wait_for(lambda: team("GET", f"queues/{queue['id']}/")["answered"] == 2, "both texts", timeout=300, every=1)

    score = wait_for_score(installation)
    print(score)
    # Three of the eight names come after the emoji, and three at the end of the long text.
    assert score["recall"] >= 7 / 8 and score["precision"] >= 0.8
