"""The leaderboard and the public pages, as pages, files and API routes."""

import csv
import io

import pytest
from lxml import etree, html
from pytest import approx

from challenges.models import Challenge
from evaluation.leaderboard.columns import drop_empty_token_column, get_columns
from scheduler.models import Request
from servers.models import Entry, Server
from tests.evaluation.contest import API, DAY, ROOT, answer, finalize, publish
from tests.support.rows import at, make_entry, make_occurrence

PUBLIC = (f"{ROOT}/results/", f"{API}/leaderboard/")
FILES = ("format=csv", "format=json", "format=tex", "chart=response-times", "chart=outages")


def standings(client, query="", *fields):
    rows = client.get(f"{API}/leaderboard/?{query}").json()["results"]
    return [(row["name"], *(row[field] for field in fields)) if fields else row["name"] for row in rows]


def test_servers_are_ranked_by_charged_time_and_answered_share(contest):
    fields = ("speed_rank", "reliability_rank", "charged_time", "art", "days_observed", "unranked")
    below = "0 % of documents came back with a verified annotation; the minimum is 10 %."

    assert standings(contest.organizer, "", *fields) == [
        ("lookup", 1, 1, 2.25, 2.25, 2, None),
        ("rival", 1, 1, 2.25, 2.25, 2, None),
        ("dropper", 3, 3, 3, approx(2 / 3), 1.5, None),
        ("blank", None, None, approx(0.1), approx(0.1), 0, below),
        ("idle", None, None, None, None, 0, "No request has counted for it."),
    ]


def test_a_failure_is_charged_the_deadline_that_it_had(contest):
    Challenge.objects.update(deadline=1)

    assert ("dropper", 3) in standings(contest.organizer, "", "charged_time")


def test_each_figure_sorts_best_first_and_the_unranked_last(contest):
    orders = {
        "art": "dropper lookup rival blank idle",
        "-art": "lookup rival dropper blank idle",
        "availability": "lookup dropper rival blank idle",
        "mtbf": "lookup rival dropper blank idle",
        "mttr": "lookup dropper rival blank idle",
        "-mttr": "rival dropper lookup blank idle",
        "outages": "lookup rival dropper blank idle",
        "-name": "rival lookup dropper idle blank",
    }

    assert {sort: " ".join(standings(contest.organizer, f"sort={sort}")) for sort in orders} == orders


def test_the_page_says_how_it_is_sorted_and_keeps_its_filters(contest):
    page = html.fromstring(contest.organizer.get(f"{ROOT}/leaderboard/?provider=abstracts&sort=mtbf").text)

    assert [(each[0].text, each.get("aria-sort")) for each in page.xpath("//th[@aria-sort]")] == [
        ("Rank", "ascending"),
        ("MTBF", "descending"),
    ]
    link = page.get_element_by_id("reliability-table-1-sort-mtbf")
    assert link.get("href") == "?provider=abstracts&sort=-mtbf#reliability-table-1"
    assert "no outage in 2.00 days" in page.get_element_by_id("reliability").text_content()


def test_each_protocol_has_its_own_table_and_every_column_is_explained(contest):
    contest.entries["dropper"].server.versions.update(protocol="bioc")

    page = html.fromstring(contest.organizer.get(f"{ROOT}/leaderboard/").text)

    assert [
        [(row[0][0].text, row[1].text) for row in table.xpath("tbody/tr[th]")]
        for table in page.xpath("//*[@id='leaderboard']//table")
    ] == [[("lookup", "1"), ("rival", "1"), ("blank", "–"), ("idle", "–")], [("dropper", "1")]]
    for heading in page.xpath("//table[contains(@class, 'grid')]/thead/tr/th[position() > 1]"):
        (explanation,) = page.xpath("//*[@id=$id]", id=heading.find("button").get("popovertarget"))
        assert explanation.text_content().endswith(".")


def test_only_a_table_with_a_language_model_has_a_column_of_tokens():
    columns = get_columns("median tokens_per_document")

    assert drop_empty_token_column(columns, [{"tokens_per_document": None}]) == columns[:1]
    assert drop_empty_token_column(columns, [{"tokens_per_document": None}, {"tokens_per_document": 90}]) == columns


def test_only_an_organizer_marks_a_baseline(contest):
    address = f"{API}/admissions/servers/{contest.entry.pk}/"
    change = {"data": {"baseline": True}, "content_type": "application/json"}

    assert contest.member.patch(address, **change).status_code in (403, 404)
    assert contest.organizer.patch(address, **change).json()["baseline"] is True

    assert standings(contest.organizer, "", "baseline")[:2] == [("lookup", True), ("rival", False)]
    page = html.fromstring(contest.organizer.get(f"{ROOT}/leaderboard/").text)
    assert "Baseline" in page.get_element_by_id(f"leaderboard-{contest.entry.pk}").text_content()


def test_provider_period_and_phase_each_have_their_own_ranking(contest):
    later = contest.challenge.phases.create(slug="later", kind="post", starts_at=at(9 * DAY))
    answer(contest.rival_entry, make_occurrence(contest.challenge, 9 * DAY, 10 * DAY, later), 9 * DAY, 0.2)
    finalize()
    queries = ("", "provider=patents", "since=2027-02-06T00:00Z", "until=2027-02-06T00:00Z", "phase=later", "phase=")

    firsts = [standings(contest.organizer, query, "charged_time")[0] for query in queries]

    names, times = zip(*firsts, strict=True)
    assert names == ("lookup", "dropper", "dropper", "lookup", "rival", "rival")
    assert times == approx((2.25, 1, 1, 2, 0.2, 9.2 / 5))


@pytest.mark.parametrize("summaries_stored", [True, False])
def test_pages_and_the_api_answer_for_exactly_the_period_asked(contest, summaries_stored):
    if not summaries_stored:
        Request.objects.update(content=None)
    Challenge.objects.update(timezone="Asia/Kolkata")
    query = "since=2027-02-05T14:30:55&until=2027-02-05T14:31:05"

    def get(route):
        return contest.organizer.get(f"{API}/{route}{query}").json()

    body = get("leaderboard/?")
    assert (body["since"], body["until"]) == ("2027-02-05T09:00:55Z", "2027-02-05T09:01:05Z")
    first = body["results"][0]
    assert (first["name"], first["speed_rank"], first["requests"], first["verified_share"]) == ("dropper", 1, 1, 1)
    assert first["days_observed"] == approx(10 / DAY)
    assert [row["requests"] for step in ("hour", "month") for row in get(f"traffic/?step={step}&")["results"]] == [4, 4]
    assert sum(row["requests"] for row in get("metrics/?")["results"]) == 4
    overview = get("overview/?")
    assert [row["requests"] for row in overview["requests"]] == [4]
    assert overview["providers"][-1]["median_annotations"] == 1


def test_every_file_names_its_period(contest):
    query = "since=2027-02-05T09:00:55Z&until=2027-02-05T09:01:05Z"

    def get(route):
        file = contest.organizer.get(f"{ROOT}/{route}&{query}")
        assert "-from-20270205T090055Z-until-20270205T090105Z." in file["Content-Disposition"]
        return file

    for route in ("leaderboard/?format=csv", "overview/?table=outcomes&format=csv"):
        row = next(csv.DictReader(io.StringIO(get(route).text)))
        assert (row["since"][:19], row["until"][:19]) == ("2027-02-05T09:00:55", "2027-02-05T09:01:05")
    for route in ("leaderboard/?format=tex", "leaderboard/?chart=response-times", "overview/?format=tex"):
        assert "from 2027-02-05 09:00:55 UTC until 2027-02-05 09:01:05 UTC" in get(route).text
    get("export/?table=requests")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("since=02/03/2027", "such as 2027-02-05T09:00"),
        ("since=0001-01-01T00:00", "Expected a date"),
        ("until=9999-12-31T23:59-12:00", "Expected a date"),
        ("until=2027-02-06", "Add the time"),
        ("since=2027-02-06T00:00&until=2027-02-05T00:00", "must come after"),
        ("since=2027-03-28T02:30", "skips or repeats"),
        ("provider=books", "patents, abstracts, pubmed"),
        ("sort=api_key", "speed_rank"),
        ("format=xls", "csv, json, tex"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(people, query, words):
    Challenge.objects.update(timezone="Europe/Madrid")

    for root in (ROOT, API):
        refusal = people.organizer.get(f"{root}/leaderboard/?{query}")
        assert refusal.status_code == 400 and words in refusal.text


def test_before_publishing_a_team_sees_only_itself_and_others_nothing(contest):
    assert standings(contest.member, "", "speed_rank", "reliability_rank", "art") == [("lookup", None, None, 2.25)]
    for query in ("", "phase=", "sort=speed_rank", *FILES):
        for root in (ROOT, API):
            path = f"{root}/leaderboard/?{query}"
            assert "dropper" in contest.organizer.get(path).text
            assert "lookup" in (own := contest.member.get(path).text) and "dropper" not in own
            assert contest.outsider.get(path).status_code == contest.other_organizer.get(path).status_code == 404
    for path in (f"{ROOT}/results/", f"{ROOT}/directory/", f"{API}/directory/"):
        assert [each.get(path).status_code for each in (contest.stranger, contest.member)] == [404, 404]
    assert contest.stranger.get(f"{API}/leaderboard/").status_code == 404


def test_publishing_opens_that_phase_and_no_other(contest):
    contest.challenge.phases.update(ends_at=at(5 * DAY))
    publish(contest)

    def public():
        queries = ("", "phase=", "since=2027-01-01T00:00", *FILES)
        return [contest.stranger.get(f"{root}?{query}").text for root in PUBLIC for query in queries]

    before = public()
    blind = contest.challenge.phases.create(slug="blind", starts_at=at(9 * DAY))
    newcomer = make_entry(contest.challenge, "newcomer", approved_at=at(8 * DAY))
    occurrence = make_occurrence(contest.challenge, 9 * DAY, 10 * DAY, blind)
    for entry in (contest.rival_entry, newcomer):
        answer(entry, occurrence, 9 * DAY, 7.77)
    finalize()

    assert public() == before and all("dropper" in shown for shown in before)
    for client in (contest.stranger, contest.outsider, contest.member):
        assert standings(client, "phase=main", "speed_rank")[:3] == [("lookup", 1), ("rival", 1), ("dropper", 3)]
        assert client.get(f"{ROOT}/results/?phase=blind").status_code == 404
    assert contest.stranger.get(f"{API}/leaderboard/?phase=blind").status_code == 404
    assert ("rival", 4) in standings(contest.stranger, "phase=", "requests")
    assert standings(contest.member, "phase=") == standings(contest.member, "phase=blind") == ["lookup"]
    assert "newcomer" not in contest.stranger.get(f"{ROOT}/directory/").text


def test_the_directory_describes_servers_and_gives_away_nothing(contest):
    Server.objects.filter(name="rival").update(method="Neural tagger", custom_parameters={"token": "private"})
    Entry.objects.filter(server__name="idle").update(approved_at=None)
    publish(contest)
    server = Server.objects.get(name="rival")

    for path in (f"{ROOT}/directory/", f"{API}/directory/"):
        shown = contest.stranger.get(path).text
        assert "Neural tagger" in shown and "dropper" in shown and "idle" not in shown
        for private in (server.api_key, server.secret, server.email, server.current_version().url, "private"):
            assert private not in shown
        found = contest.stranger.get(f"{path}?search=TAGGER+neural&type=chemical").text
        assert "rival" in found and "dropper" not in found
        assert "rival" not in contest.stranger.get(f"{path}?type=MUTATION").text


def test_files_hold_what_the_api_does(contest):
    rows = contest.organizer.get(f"{API}/leaderboard/").json()["results"]
    files = {each: contest.organizer.get(f"{ROOT}/leaderboard/?format={each}") for each in ("csv", "json", "tex")}
    for row in rows:
        del row["id"]

    assert files["json"].json()["results"] == rows
    as_text = [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows]
    assert list(csv.DictReader(io.StringIO(files["csv"].text))) == as_text
    assert r"3 & dropper & 3.00 s & 75.0 \% & 667 ms" in files["tex"].text
    assert "idle is unranked: No request has counted for it." in files["tex"].text
    assert files["csv"]["Content-Disposition"] == 'attachment; filename="trial-leaderboard-main.csv"'


def test_names_stay_text_in_pages_charts_and_files(contest):
    script = "<script>alert(1)</script>"
    for old, new in {"lookup": script, "rival": "=1+1", "dropper": "R&D_100% \\input{x} β\x01"}.items():
        Server.objects.filter(name=old).update(name=new, language=new)
    publish(contest)

    def get(path):
        return contest.organizer.get(f"{ROOT}/{path}")

    for path in ("", "leaderboard/", "results/", "directory/", "overview/"):
        assert script not in get(path).text and "&lt;script&gt;" in get(path).text
    for chart in ("results/?chart=outages", "results/?chart=response-times", "overview/?chart=servers-by-language"):
        drawn = etree.fromstring(get(chart).content)
        assert script in drawn.itertext() and not drawn.findall(".//{*}script")
    for path in ("results/?format=", "overview/?table=metadata&format="):
        cells = [cell for row in csv.reader(io.StringIO(get(f"{path}csv").content.decode("utf-8-sig"))) for cell in row]
        assert "'=1+1" in cells and "=1+1" not in cells
        assert r"R\&D\_100\% \textbackslash{}input\{x\} $\beta$" in get(f"{path}tex").text
