"""Fixtures that open the editor in a browser."""

import threading

import pytest
from django.core.signals import request_finished, request_started

from tests.conftest import chromium
from tests.curation.editor.browsing import PATIENCE, Editor
from tests.curation.factories import user
from tests.support.installation import wait_for
from tests.support.people import client_of


@pytest.fixture(scope="package")
def shared_browser():
    # Playwright's event loop is in this thread, though it never runs while a query does.
    with pytest.MonkeyPatch.context() as patch, chromium() as launched:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield launched


@pytest.fixture
def visit(live_server, transactional_db, shared_browser):
    """Opens a path in a new tab of somebody's browser. A script error or a breach of the policy fails the test."""
    site, contexts, errors, serving = live_server.url.replace("localhost", "127.0.0.1"), {}, [], set()

    def started(**_):
        serving.add(threading.get_ident())

    def finished(**_):
        serving.discard(threading.get_ident())

    def open_tab(email, path, **options):
        if email not in contexts:
            context = contexts[email] = shared_browser.new_context(base_url=site, **options)
            context.set_default_timeout(PATIENCE)
            session = client_of(user(email)).cookies["sessionid"].value
            context.add_cookies([{"name": "sessionid", "value": session, "url": site}])
        page = contexts[email].new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        return page

    request_started.connect(started)
    request_finished.connect(finished)
    yield open_tab
    for context in contexts.values():
        context.close()
    wait_for(lambda: not serving, "the last requests, before their tables are emptied")
    assert errors == []


@pytest.fixture
def edit(visit):
    def open_editor(workspace, email="ann@example.org", document=1):
        return Editor(visit(email, f"/curation/workspaces/{workspace.pk}/?document={document}"))

    return open_editor
