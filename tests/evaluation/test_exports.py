import csv
import io

from evaluation.exports import write_csv
from evaluation.performance.metrics import Scope
from evaluation.performance.settling import settle_requests
from tests.support.rows import at, make_entry, make_request, mention, observe_until, respond


def exported(challenge, table, **scope):
    observe_until(100)
    settle_requests()
    out = io.StringIO()
    write_csv(table, challenge.entries.all(), Scope(**scope), out)
    return list(csv.DictReader(io.StringIO(out.getvalue())))


def test_requests_are_exported_once_settled_and_within_the_period(challenge, entry, occurrence):
    answered = make_request(entry, occurrence, 10, documents=["2", "1"], size=48)
    respond(answered, 11.5, [mention()])
    for second in (9, 20, 500):
        make_request(entry, occurrence, second)
    make_request(entry, None, 12, purpose="ping")

    assert exported(challenge, "requests", since=at(10), until=at(20)) == [
        {
            "id": str(answered.pk),
            "server": "lookup",
            "window": "from-0",
            "provider": "abstracts",
            "planned_at": "2027-02-05T09:00:10.000000+00:00",
            "sent_at": "2027-02-05T09:00:10.000000+00:00",
            "received_at": "2027-02-05T09:00:11.500000+00:00",
            "outcome": "answered",
            "reason": "",
            "response_time": "1.5",
            "documents": "2",
            "bytes": "48",
            "annotations": "1",
            "flagged": "0",
            "document_ids": "2 1",
        }
    ]
    assert len(exported(challenge, "requests")) == 3


def test_a_teams_words_stay_text_in_a_spreadsheet(challenge, occurrence):
    entry = make_entry(challenge, "=1+1", api_key="key", secret="secret")
    make_request(entry, occurrence, 0, failure="declined", failure_detail='@SUM(A1), "no"')

    [row] = exported(challenge, "incidents")

    assert (row["server"], row["detail"], row["fault"]) == ("'=1+1", '\'@SUM(A1), "no"', "server")
