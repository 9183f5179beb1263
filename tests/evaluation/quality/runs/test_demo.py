from challenges.models import User
from metaserver.demo.runs import submit_runs
from metaserver.demo.tasks import publish_tasks
from tests.evaluation.quality.runs.helpers import read


def test_the_demo_has_a_public_table_and_scores_that_are_hidden(cast):
    organizer, member = (User.objects.get(email=f"{name}@example.org") for name in ("organizer", "member"))
    publish_tasks(organizer, cast.challenge)

    submit_runs(organizer, member, cast.challenge)

    table = read(cast.stranger, "corpora/chemicals-test/ranking/")
    assert (len(table["ranking"]), len(table["imported"])) == (4, 1) and table["ranking"][-1]["group"] > 1
    assert "/trial/rankings/" in cast.stranger.get("/").text
    assert "4 teams" in cast.stranger.get("/challenges/trial/rankings/").text
    assert [run["score_hidden"] for run in read(cast.member, "runs/?task=diseases")["results"]] == [True, True]
