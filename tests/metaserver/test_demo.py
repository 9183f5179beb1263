import re
from pathlib import Path

import httpx
import pytest

from tests.support.installation import descendants, running_processes, wait_for

pytestmark = pytest.mark.processes
SIX = ("art", "mad", "mtdv", "mtsa", "mtbf", "mttr")


def watch_demo(installation, *options):
    """Runs it until all six metrics have moved, and gives the last report."""
    installation.env["DATABASE_URL"] = "postgres://nobody@127.0.0.1:9/a-real-installation"
    demo = installation.start("demo", *installation.ports, *options)
    del installation.env["DATABASE_URL"]
    wait_for(lambda: "Ctrl-C stops" in installation.log() or demo.poll() is not None, "the demo", timeout=120)
    folder = installation.env["METASERVER_DATA_DIR"] = re.search(r"METASERVER_DATA_DIR=(\S+)", installation.log())[1]
    seen = {name: set() for name in SIX}

    ended = "SELECT count(*) FROM evaluation_outage WHERE closed"
    wait_for(lambda: installation.sql(ended) != [(0,)], "an outage to end", timeout=120, every=0.5)

    def all_moved():
        report = installation.report("demo")
        for name in SIX:
            seen[name] |= {report["flaky"][name]} - {None}
        return all(len(values) > 1 for values in seen.values()) and report

    report = wait_for(all_moved, "the six metrics to move", timeout=120, every=5)
    assert_dashboard_is_styled(installation)
    mail = Path(folder, "mail.txt")
    wait_for(lambda: "flaky is down" in mail.read_text() and "flaky has recovered" in mail.read_text(), "e-mails")
    assert installation.log().count("flaky is down") == 1

    processes = set(descendants(demo.pid))
    assert installation.stop(demo) == 0
    assert len(processes) >= 11 and not processes & set(running_processes())
    assert not Path(folder).exists() and "Traceback" not in installation.log()
    return report


def assert_dashboard_is_styled(installation):
    email, password = re.search(r"Organizer +(\S+) +password (\S+)", installation.log()).groups()
    with httpx.Client(base_url=installation.url, trust_env=False, follow_redirects=True, timeout=20) as web:
        web.get("/login/")
        form = {"username": email, "password": password, "csrfmiddlewaretoken": web.cookies["csrftoken"]}
        page = web.post("/login/", data=form).text
        assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page)
        kinds = {web.get(path).raise_for_status().headers["Content-Type"].partition(";")[0] for path in assets}
    assert "MTBF" in page and kinds == {"text/css", "text/javascript", "image/svg+xml"}


def assert_only_caches_are_doubted(report):
    doubted = {name for name, server in report.items() if server["flagged"] or server["caching"] == "caching"}
    assert len(report) == 7 and doubted <= {"caching", "memorizing"}


def test_the_demo_on_its_sample(installation):
    report = watch_demo(installation)

    assert report["steady"]["answered_share"] == 1 and report["steady"]["mad"] > 0
    assert report["slow"]["art"] > 0.9 > report["steady"]["art"]
    assert (report["hung"]["answered"], report["hung"]["availability"]) == (0, 0)
    assert_only_caches_are_doubted(report)


@pytest.mark.parametrize("name", ["CDR_DevelopmentSet.PubTator.txt", "CDR_DevelopmentSet.BioC.xml"])
def test_the_demo_on_bc5cdr(installation, corpora, name):
    report = watch_demo(installation, "--corpus", corpora / "bc5cdr" / name)

    # This one answers with the gold, which has 19 mentions to a document.
    assert report["slow"]["mad"] == pytest.approx(19, abs=8)
    assert_only_caches_are_doubted(report)
