"""The Annotate page on a running installation, with servers that share no code with the product."""

import re

from playwright.sync_api import expect

from metaserver import library
from tests.support.direct_servers import PubAnnotator
from tests.support.fleet import registration
from tests.support.installation import http, wait_for

PATIENCE = 60_000
TITLE, ABSTRACT = "Ibuprofen and 𝛃 blockers", "The volunteers took aspirin, or ibuprofen."


def test_two_protocols_annotate_a_text_while_a_third_server_hangs(installation, scripted, browser, tmp_path):
    installation.serve()
    words, hung = scripted("long-words"), scripted("hung", hung=True)
    with PubAnnotator() as drugs:
        direct = registration("drugs", drugs.port, "key", "secret") | {"protocol": "pubannotation", "url": drugs.url}
        del direct["formats"]
        servers = [each | {"annotates_for_users": True} for each in (words.table(), direct, hung.table())]
        applied = installation.apply({"slug": "trial", "name": "Trial", "heartbeat": 3600, "servers": servers})
        page, errors = browser.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(re.search(r"Invitation for team .*: (\S+)", applied.stdout)[1])
        for field in page.locator("main input:not([type=hidden])").all():
            field.fill("user@example.org" if field.get_attribute("type") == "email" else "a long enough phrase")
        page.locator("main button").click()

        def annotated():
            """Once more if a stall of this machine kept a request from being sent."""
            page.get_by_role("link", name="Annotate with servers", exact=True).click()
            expect(page.get_by_text("The text goes to third parties")).to_be_visible(timeout=PATIENCE)
            page.get_by_label("Text", exact=True).fill(f"{TITLE}\n{ABSTRACT}")
            page.get_by_role("button", name="Annotate").click()
            page.wait_for_url(re.compile(r"/annotate/\d+/"))
            expect(page.locator(".answer[data-state=waiting]")).to_have_count(0, timeout=PATIENCE)
            states = page.locator(".answer").evaluate_all("all => all.map(each => each.dataset.state)")
            return states == ["answered", "slow", "answered"]

        wait_for(annotated, "two answers while the third is awaited", timeout=180)

    assert page.locator(".marked").all_text_contents() == [TITLE, ABSTRACT]
    assert page.locator("[data-server=long-words]").all_text_contents() == ["Ibuprofen", "volunteers", "ibuprofen"]
    assert page.locator("[data-server=drugs]").all_text_contents() == ["Ibuprofen", "aspirin", "ibuprofen"]
    assert page.locator("mark").all_text_contents() == ["Ibuprofen", "ibuprofen"]
    assert page.locator(".tally").first.get_attribute("data-votes") == "2/2"

    page.get_by_text("Union").click()
    expect(page.locator("mark")).to_have_count(4, timeout=PATIENCE)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as(path := tmp_path / "annotations.xml")
    page.close()  # it would go on polling
    assert [(each.text, each.attributes["sources"]) for each in library.read(path).documents[0].mentions] == [
        ("Ibuprofen", "drugs|long-words"),
        ("volunteers", "long-words"),
        ("aspirin", "drugs"),
        ("ibuprofen", "drugs|long-words"),
    ]

    [temporary] = words.jobs[words.asked[-1]].documents
    assert hung.asked and re.fullmatch("T[0-9a-f]{32}", temporary)
    assert http.get(f"{installation.gateway_url}/abstractserver/json/{temporary[:-1]}x").status_code == 404
    assert installation.sql("SELECT DISTINCT purpose, entry_id FROM scheduler_request") == [("annotate", None)]
    assert not installation.sql("SELECT 1 FROM evaluation_rollup")
    assert not installation.sql("SELECT 1 FROM scheduler_incident WHERE source <> 'heartbeat'")
    assert errors == [] and "Traceback" not in installation.log()
