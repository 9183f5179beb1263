"""Beat and Redis, with no worker running."""

import shutil

import pytest
import redis
import trustme

from metaserver.celery import MAX_QUEUED_MESSAGES, QUEUE
from metaserver.startup import find_free_port
from tests.support.installation import wait_for
from tests.support.services import Redis

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is needed on the PATH")


def test_the_queue_keeps_only_the_newest_messages(installation):
    with Redis() as server, redis.Redis.from_url(server.url) as client:
        client.lpush(QUEUE, *["old"] * 2 * MAX_QUEUED_MESSAGES)
        installation.env["REDIS_URL"] = server.url
        installation.start("beat")

        wait_for(lambda: client.llen(QUEUE) == MAX_QUEUED_MESSAGES, "the queue to be cut")

        assert b"celery_beat_task" in client.lindex(QUEUE, 0)


@pytest.mark.parametrize(
    ("host", "is_trusted", "refusal"),
    [("127.0.0.1", True, ""), ("127.0.0.1", False, "certificate verify failed"), ("other.test", True, "mismatch")],
)
def test_rediss_checks_the_certificate_and_the_host_name(installation, tmp_path, host, is_trusted, refusal):
    authority, certificate, port = trustme.CA(), tmp_path / "redis.pem", find_free_port("127.0.0.1")
    authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(certificate)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    tls = ["--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", certificate]
    query = "?ssl_ca_certs=authority.pem" if is_trusted else ""
    installation.env["REDIS_URL"] = f"rediss://127.0.0.1:{port}/0{query}"

    with Redis(*tls, "--tls-auth-clients", "no") as server, redis.Redis.from_url(server.url) as client:
        installation.start("beat")
        wait_for(lambda: client.llen(QUEUE) or "certificate" in installation.log(), "beat to connect")

        assert refusal in installation.log()
        assert bool(client.llen(QUEUE)) == (not refusal)
