"""A challenge accepts the run that `benchmark` saves."""

from evaluation.runs.periodic_job import run_pending
from metaserver import library
from tests.evaluation.runs.helpers import PAGES, gold, upload


def test_a_challenge_gives_a_saved_run_the_benchmarks_score(contest, tmp_path):
    def tag(text):
        return [(0, 7, "Drug"), (8, 13, "Drug")]

    options = {"type_map": {"Drug": "HIDDENCLASS"}, "samples": 2, "save_predictions": tmp_path}
    [target] = library.benchmark(gold("dev"), tag, **options)["targets"]

    run = upload(contest.member, "dev", {"tag.jsonl": (tmp_path / "tag.jsonl").read_bytes()})
    run_pending()

    assert round(target["quality"]["micro"]["f1"], 4) == 0.6667
    assert "0.6667" in contest.member.get(f"{PAGES}runs/{run['id']}/").text
