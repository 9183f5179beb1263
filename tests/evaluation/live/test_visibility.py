"""Tests who sees live scores, on pages and in the API."""

from django.utils import timezone
from pytest import approx

from challenges.audit import FILE_ACTOR
from challenges.rate_limits import Rate
from documents import blinding
from documents.gold import publish_gold
from organizer import setup
from servers import registry
from tests.evaluation.live.traffic import CHEMICAL, IDS, WRONG, gold
from tests.support.rows import at, make_challenge
from textmining.model import Mention

BOARD, PAGE = "/api/v1/challenges/trial/leaderboard/", "/challenges/trial/leaderboard/"
CHART = {"chart": "quality-against-speed"}


def rows(client):
    return {row["name"]: row for row in client.get(BOARD).json()["results"]}


def own_scores(live, client):
    return client.get(f"/api/v1/challenges/trial/servers/{live.entry.pk}/quality/").json()


def test_the_leaderboard_ranks_quality_and_holds_servers_to_the_minimum_recall(live):
    live.answer(IDS, WRONG)
    live.answer(IDS, CHEMICAL, WRONG, entry=live.people.rival_entry)
    live.work()

    found = rows(live.people.organizer)
    assert (found["rival"]["quality_rank"], found["rival"]["f1"], found["rival"]["coverage"]) == (1, approx(2 / 3), 1)
    assert (found["lookup"]["verified_share"], found["lookup"]["speed_rank"]) == (1, None)
    assert found["lookup"]["unranked"] == "Its recall is 0 %; the minimum is 10 %."
    page = live.people.organizer.get(PAGE).text
    assert "0.6667" in page and "<svg" not in page.partition('id="charts"')[2]
    assert "rival: 0.6667 in 1 s" in live.people.organizer.get(PAGE).text
    assert "0.6667" in live.people.organizer.get(PAGE, {"format": "tex"}).text


def test_the_page_warns_of_scores_on_few_documents(live, monkeypatch):
    live.answer(IDS, CHEMICAL)
    live.work()
    assert 'id="few-documents"' in live.people.organizer.get(PAGE).text
    monkeypatch.setattr("evaluation.views.results.FEW_DOCUMENTS", len(IDS))
    assert 'id="few-documents"' not in live.people.organizer.get(PAGE).text


def test_a_team_learns_nothing_of_its_test_quality_until_it_is_published(live):
    live.answer(IDS, WRONG)
    member = live.people.member
    addresses = [BOARD, "/api/v1/challenges/trial/metrics/", f"{PAGE}?format=csv", f"{BOARD}?phase="]

    def is_blind(client=member):
        row = rows(client)["lookup"]
        assert (client.get(BOARD, CHART).status_code == 404) == (row["unranked"] is None) == (row["recall"] is None)
        return row["recall"] is None

    live.work()
    before = [member.get(address).text for address in addresses]
    right = gold(mentions=[Mention(1, [(0, 5)], "Helps", "Chemical")])
    live.publish(right)
    live.work()
    assert rows(live.people.organizer)["lookup"]["recall"] == 1
    assert [member.get(address).text for address in addresses] == before
    assert own_scores(live, member) == {"results": [], "blind": True, "recounting": False}
    live.publish(gold())
    live.work()
    assert is_blind() and 'id="quality-blind"' in member.get(PAGE).text

    live.challenge.phases.update(published=True)
    assert not is_blind() and not is_blind(live.people.stranger)
    live.challenge.tasks.update(published=True)
    assert is_blind() and is_blind(live.people.stranger)
    live.challenge.tasks.update(results_published=True)
    assert not is_blind() and [row["report"] for row in own_scores(live, member)["results"]] == [None] * 2


def test_a_new_version_gets_no_score_on_blinded_gold_unless_the_task_allows_a_rounded_one(live, monkeypatch):
    def versions():
        live.work()
        return [row for row in own_scores(live, live.people.member)["results"] if row["version"]]

    live.challenge.phases.update(published=True)
    live.answer(IDS[:3], CHEMICAL, WRONG)
    assert versions() == [] and own_scores(live, live.people.member)["results"] == []
    live.answer(IDS[3:], CHEMICAL, WRONG)
    registry.update_server(live.entry.server, {"version": "2"})
    live.answer(IDS, CHEMICAL)
    assert versions() == [] and rows(live.people.stranger)["lookup"]["precision"] == 0.5

    live.challenge.tasks.update(allow_new_scores=True)
    first, second = versions()
    assert (first["score"], first["precision"], second["score"], second["change"]) == (0.667, None, 1, None)
    live.entry.server.versions.update(created_at=timezone.now())
    for limit in ("NEW_SCORES_OF_ACCOUNT", "NEW_SCORES_OF_DATASET"):
        with monkeypatch.context() as patch:
            patch.setattr(blinding, limit, Rate("scores", 1, 86_400))
            assert [row["version"] for row in versions()] == ["1"]
    task = make_challenge("next").tasks.get()
    task.published = True
    task.save()
    publish_gold(task, "again", gold(), "pubmed", FILE_ACTOR)
    assert versions() == []


def publish_at(live, second):
    setup.publish(live.phase, True, FILE_ACTOR)
    live.challenge.audit_events.filter(action="published").update(at=at(second))


def test_documents_sent_after_publication_give_no_new_score_even_once_the_phase_ends(live):
    def figures():
        return {name: (row["score"], row["precision"]) for name, row in rows(live.people.stranger).items()}

    live.answer(IDS, CHEMICAL, WRONG, entry=live.people.rival_entry)
    publish_at(live, live.answer(IDS[:3], CHEMICAL, WRONG).second + 5)
    live.answer(IDS[3:], CHEMICAL, WRONG)
    # A later version does not change the score that was published.
    registry.update_server(live.people.rival_entry.server, {"version": "2"})
    live.answer(IDS, CHEMICAL, entry=live.people.rival_entry)
    live.work()

    for ends_at in (None, at(4000)):
        live.challenge.phases.update(ends_at=ends_at)
        assert figures() == {"lookup": (None, None), "rival": (approx(2 / 3), 0.5)}
        assert own_scores(live, live.people.member)["results"] == []

    live.challenge.tasks.update(allow_new_scores=True)
    assert figures()["lookup"] == (0.667, None)
    has_interval = {name: row["score_low"] is not None for name, row in rows(live.people.stranger).items()}
    assert has_interval == {"lookup": False, "rival": True}

    for published in (False, True):
        setup.publish(live.phase, published, FILE_ACTOR)
    assert figures()["lookup"] == (approx(2 / 3), 0.5)


def test_a_team_sees_its_quality_on_a_public_set_unless_that_reveals_a_blinded_one(live):
    live.challenge.tasks.update(published=True)
    other = gold(["21"])
    other.documents[0].sections[1].text += " Or not."
    live.publish(other, "open", split="development")
    live.answer(["11", "21"], CHEMICAL)
    live.work()

    [row] = own_scores(live, live.people.member)["results"]
    assert (row["corpus"], row["score"]) == ("open", 1)
    assert live.people.member.get(f"/challenges/trial/servers/{live.entry.pk}/quality/").text.count("1.0000") == 4
    assert live.entry.reports.get(dataset__slug="open").pk == row["report"]

    live.publish(gold(["21", "22"]), "secret")
    assert own_scores(live, live.people.member)["results"] == []


def test_versions_are_compared_on_the_documents_that_both_were_sent(live):
    live.answer(["11", "12"], CHEMICAL, WRONG)
    registry.update_server(live.entry.server, {"version": "2"})
    live.answer(["12"], CHEMICAL)
    live.ask(["13"])
    live.work()

    whole, _, first, second = own_scores(live, live.people.organizer)["results"]
    assert (whole["precision"], whole["recall"]) == (0.5, approx(2 / 3))
    assert (first["version"], first["score"], first["change"]) == ("1", approx(2 / 3), None)
    assert (second["score"], second["shared_documents"], second["change"]) == (approx(2 / 3), 1, approx(1 / 3))
    assert "+0.3333" in live.people.organizer.get(f"/challenges/trial/servers/{live.entry.pk}/quality/").text
