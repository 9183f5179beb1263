"""docker-compose.yml, as far as it can be tested without a Docker engine."""

import json
import re
import shutil
import ssl
import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import fleet
from tests.support.compose import ROLES, ROOT, SERVICES, Deployment, environment_of
from tests.support.connecting import Connection, register_connected
from tests.support.fleet import ScriptedServer, challenge_for
from tests.support.installation import http, wait_for
from tests.support.stored import in_shell

DOT_ENV = {"METASERVER_HOST": "challenge.example.org", "POSTGRES_PASSWORD": "from-the-operator"}
METRICS_TOKEN = "token-of-the-operator"


def test_every_service_is_checked_and_unprivileged_and_only_the_proxy_is_published():
    stages = dict(re.findall(r"(?ms)^FROM \S+ AS (\w+)$.*?^USER (\w+)$", (ROOT / "Dockerfile").read_text()))

    assert set(SERVICES) == {*ROLES, "proxy", "postgres", "redis"}
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]
    for name, service in SERVICES.items():
        assert service["healthcheck"]["test"], name
        assert (service.get("user") or stages[service["build"]["target"]]) != "root", name
    for role in ROLES:
        assert SERVICES[role]["volumes"] == ["data:/data"]
        assert environment_of(role, DOT_ENV) == environment_of("web", DOT_ENV)


@pytest.mark.parametrize("missing", [None, *DOT_ENV])
def test_compose_accepts_the_file_and_has_no_default_for_the_password_or_the_host(tmp_path, missing):
    if not (compose := shutil.which("docker-compose")):
        pytest.skip("docker-compose is needed on the PATH")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in DOT_ENV.items() if name != missing))

    done = subprocess.run([compose, "config"], cwd=tmp_path, env={}, capture_output=True, text=True)

    if missing:
        assert done.returncode and f"Set {missing} in .env" in done.stderr
    else:
        assert done.returncode == 0, done.stderr
        assert "METASERVER_GATEWAY_URL: https://challenge.example.org/gateway" in done.stdout


def test_the_deployment_check_is_clean(installation):
    installation.env |= environment_of("web", DOT_ENV) | {"DATABASE_URL": "", "REDIS_URL": ""}

    done = installation.run("manage", "check", "--deploy", "--fail-level=DEBUG")

    assert done.stdout == "System check identified no issues (2 silenced).\n"


@pytest.fixture
def deployment(installation, monkeypatch):
    if not ((caddy := shutil.which("caddy")) and shutil.which("curl")):
        pytest.skip("caddy and curl are needed on the PATH")
    deployed = Deployment(installation, caddy, METASERVER_METRICS_TOKEN=METRICS_TOKEN)
    https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=deployed.authority))
    monkeypatch.setattr(fleet, "_opener", urllib.request.build_opener(urllib.request.ProxyHandler({}), https))
    try:
        deployed.up()
        yield deployed
    finally:
        deployed.down()


def scrape(client):
    text = client.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}).raise_for_status().text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def settled(client, outcome):
    return sum(each.value for each in scrape(client) if each.labels.get("outcome") == outcome)


INTERNAL = ("/internal", "/gateway/internal", "/gateway//internal", "/gateway/%69nternal", "/entrez/../internal")


def check_routes(deployment, client):
    assert set(client.get("/healthz").json()) == set(ROLES)
    assert client.get("/gateway/healthz").json() == {"gateway": "working"}
    assert client.get("/metrics").status_code == 401
    assert client.post("/api/saveAnnotations/JSON").json() == client.post("/gateway/api/saveAnnotations/JSON").json()
    for route in ("self-check", "hold", "relay"):
        assert http.post(f"{deployment.installation.gateway_url}/internal/{route}").status_code == 403
        for prefix in INTERNAL:
            target = f"{prefix}/{route}"
            assert client.post("/", extensions={"target": target.encode()}).status_code == 404, target
    plain = http.get(f"http://127.0.0.1:{deployment.http_port}/login/")
    assert (plain.status_code, plain.headers["Location"][:8]) == (308, "https://")


def accept_invitation(deployment):
    """From another address than the proxy's, claiming a third. Gives the link's token."""
    link = deployment.installation.run("invite", "organizer@example.org").stdout.strip()
    with deployment.client("127.0.0.7") as visitor:
        page = visitor.get(link, headers={"X-Forwarded-For": "127.0.0.9"})
        form = dict.fromkeys(re.findall(r'name="(\w*password\w*)"', page.text), "a long enough phrase")
        form |= {"email": "organizer@example.org", "csrfmiddlewaretoken": visitor.cookies["csrftoken"]}
        accepted = visitor.post(link, data=form, headers={"Origin": deployment.url})
    assert page.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert accepted.status_code == 302
    assert {cookie.name: cookie.secure for cookie in accepted.cookies.jar}["sessionid"]
    return link.rstrip("/").rpartition("/")[2]


def check_logs(deployment, secrets):
    logs = {service: deployment.log(service) for service in ("proxy", *ROLES)}
    records = {service: [json.loads(line) for line in text.splitlines()] for service, text in logs.items()}
    for role in ROLES:
        assert {record["role"] for record in records[role]} == {role}
    assert {record["client"] for record in records["web"] if "<str:token>" in record.get("route", "")} == {"127.0.0.7"}
    assert 502 in [record.get("status") for record in records["proxy"]]
    assert [(service, secret) for service, text in logs.items() for secret in secrets if secret in text] == []


@pytest.mark.parametrize("installation", ["celery"], indirect=True)
def test_the_roles_and_the_proxy_run_a_challenge_over_https(installation, deployment, request):
    server = ScriptedServer("steady", installation.env["METASERVER_GATEWAY_URL"])
    request.addfinalizer(server.close)
    client = deployment.client()
    request.addfinalizer(client.close)

    installation.apply(challenge := challenge_for([server], deadline=5, duration=600, rate=2))
    check_routes(deployment, client)
    token = accept_invitation(deployment)
    wait_for(lambda: settled(client, "answered") >= 3, "requests to be answered through the proxy", 120, 0.5)

    # While the proxy is away no server can answer, and none is blamed.
    deployment.stop("proxy")
    assert not deployment.is_healthy("proxy")
    deployment.stop("dispatcher")  # the next has never seen the proxy work
    deployment.start("dispatcher")
    wait_for(lambda: "the self-check fails at https://" in deployment.log("dispatcher"), "the dispatcher's warning")
    deployment.start("proxy")
    wait_for(lambda: deployment.is_healthy("proxy"), "the proxy")
    answered = settled(client, "answered")
    wait_for(lambda: settled(client, "answered") > answered and settled(client, "void") >= 10, "recovery", 120, 0.5)
    assert [settled(client, outcome) for outcome in ("expired", "refused", "invalid")] == [0, 0, 0]
    assert in_shell(installation, "print(Outage.objects.count())") == "0\n"

    # The proxy passes a connected server's requests on as they come.
    installation.apply(challenge | {"servers": [*challenge["servers"], register_connected("laptop")]})
    (installation.folder / "model.py").write_text("def annotate(text): return []")
    with Connection(installation, "laptop", "python:model:annotate", gateway_url=f"{deployment.url}/gateway"):
        relayed = "SELECT 1 FROM scheduler_response WHERE format = 'connected' AND verdict = 'accepted'"
        wait_for(lambda: installation.sql(relayed), "a connected server's answer")

    # Web does not vouch for the gateway, and the proxy's error quotes no key.
    deployment.stop("gateway")
    assert not deployment.is_healthy("gateway")
    assert client.get("/gateway/healthz").status_code == 502
    callback = f"/gateway/api/saveAnnotations/JSON?apikey={server.api_key}&communicationId=1"
    assert client.post(callback, headers={"Referer": f"/invitations/{token}/"}).status_code == 502
    check_logs(deployment, [server.api_key, server.secret, token, METRICS_TOKEN])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("METASERVER_KEEP_BODIES_DAYS", "0"),
        ("METASERVER_METRICS_TOKEN", "short"),
        ("METASERVER_TRUSTED_PROXIES", "proxy"),
        ("METASERVER_LOG_FORMAT", "xml"),
    ],
)
def test_a_role_names_a_wrong_setting(installation, name, value):
    installation.env[name] = value

    assert installation.run("beat", status=2).stderr.startswith(f"Error: {name}")
