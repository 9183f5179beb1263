from challenges.models import User
from documents.access import may_see_gold
from documents.models import Dataset
from metaserver.demo.tasks import publish_tasks


def test_the_demos_teams_get_the_gold_of_the_public_sets_only(cast):
    publish_tasks(User.objects.get(email="organizer@example.org"), cast.challenge)

    member = User.objects.get(email="member@example.org")
    sets = Dataset.objects.filter(task__published=True)
    assert {each.split for each in sets if may_see_gold(member, each)} == {"training", "development"}
    assert "The gold is at version 2" in cast.member.get("/challenges/trial/tasks/chemicals/").text
    for page in ("setup/", "setup/corpora/chemicals-development/", "setup/tasks/triage/", "tasks/", "setup/share/"):
        assert cast.organizer.get(f"/challenges/trial/{page}").status_code == 200
