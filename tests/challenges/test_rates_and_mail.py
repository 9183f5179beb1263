from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenges import mail
from challenges.rates import Rate, RateLimited, spend
from metaserver.startup import free_port

RATE = Rate("tries", 5, 60)


def allowed(key):
    try:
        spend(RATE, key)
    except RateLimited:
        return False
    return True


@pytest.mark.django_db(transaction=True)
def test_connections_that_race_share_one_count():
    def attempt(_):
        try:
            return allowed("key")
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(attempt, range(24))) == RATE.times


def test_a_refusal_writes_nothing_and_touches_no_other_key(db):
    assert all(allowed("key") for _ in range(RATE.times))

    with CaptureQueriesContext(connection) as queries:
        assert not allowed("key")

    assert [query["sql"].split()[0] for query in queries] == ["SELECT"] and allowed("another")


def test_each_recipient_gets_a_message_of_their_own_whoever_is_refused(mailbox):
    assert mail.send(["a@example.org", "nobody@example.org", "b@example.org"], "β\r\nBcc: c@example.org", "Down.")

    headers = [(each["To"], each["Subject"], each["Bcc"]) for each in mailbox.messages]
    assert headers == [(f"{name}@example.org", "β Bcc: c@example.org", None) for name in "ab"]


def test_nothing_is_sent_without_a_working_mail_server(mailbox, settings):
    settings.EMAIL_PORT = free_port("127.0.0.1")
    assert not mail.send(["a@example.org"], "Subject", "Body")

    settings.EMAIL_HOST, settings.EMAIL_PORT = "", mailbox.port
    assert not mail.send(["a@example.org"], "Subject", "Body") and not mailbox.messages
