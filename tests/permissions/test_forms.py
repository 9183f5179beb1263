"""Checks what every form of the site must have."""

import re

import pytest
from django.urls import reverse

from tests.permissions.crawler import Crawler, routes
from tests.permissions.policy import READERS
from tests.permissions.stage import SampleChallenge

_POSTING_FORM = re.compile(r'<form[^>]*(?:method="post"|hx-post).*?</form>', re.DOTALL)


@pytest.mark.slow
def test_every_form_has_an_id_and_every_edit_form_notices_stale_edits():
    crawler, faults, edit_forms = Crawler(SampleChallenge()), [], set()

    for route in routes():
        readers = READERS.get(route.name, set()) & {"member", "organizer"}
        if not readers or crawler.path_of(route).startswith(reverse("api-docs")):
            continue
        for form in _POSTING_FORM.findall(crawler.ask(min(readers), crawler.path_of(route)).text):
            if "<button" in form and 'name="form_id"' not in form:
                faults.append(f"{route.name} has a form without an id")
            sets_password = re.search(r'name="\w*password', form)
            if re.search(r"<button[^>]*>Save", form) and not sets_password:
                edit_forms.add(route.name)
                if 'name="opened-' not in form:
                    faults.append(f"{route.name} has a form that is no EditForm")

    assert faults == []
    assert edit_forms >= {"edit-server", "edit-entry", "edit-task", "edit-phase", "corpus-settings", "curation-class"}


def test_the_api_replaces_nothing_whole():
    """A PUT from an earlier reading would undo a colleague's change. A PATCH sets only what it names."""
    assert [route.name for route in routes() if "put" in route.writes] == []
