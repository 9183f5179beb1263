"""The pages on which a team registers, edits and connects a server."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest, is_member, is_organizer_of, open_organized_challenge, open_participation
from challenges.audit import Actor, page_actor
from common.form_errors import get_post_data, show_errors_on, show_outcome
from servers import admissions, connection_details, keys, registry
from servers.access import open_entry, open_own_entry, require_member
from servers.forms import ServerForm
from servers.gold_types import list_type_warnings
from servers.history import format_type_map, list_history
from servers.models import Entry, Server
from textmining.measurement.outcomes import Outcome

SHOWN_CHANGES = 50
_FIRST_REQUESTS = 200


def register(request: SignedInRequest, slug: str, team_id: int) -> HttpResponse:
    joined = open_participation(request.user, slug, team_id)
    require_member(request.user, joined.team)
    form = ServerForm(get_post_data(request), joined.team)
    if form.is_valid():
        with show_errors_on(form):
            entry = registry.register_server(joined.challenge, joined.team, form.cleaned_data, own_url=True)
            return redirect("server", slug, entry.pk)
    return render(request, "servers/form.html", {"challenge": joined.challenge, "team": joined.team, "form": form})


@never_cache
def edit(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    server = open_own_entry(request.user, slug, entry_id).server
    joined = open_participation(request.user, slug, server.team_id)
    form = ServerForm(get_post_data(request), joined.team, server)
    if form.is_valid():
        with show_errors_on(form):
            had_token = bool(server.encrypted_credentials) and "token" not in form.cleaned_data
            registry.update_server(server, form.cleaned_data, own_url=True)
            if had_token and not server.encrypted_credentials:
                messages.warning(request, "The host has changed, so its token and headers are gone. Enter them again.")
            return redirect("server", slug, entry_id)
    context = {"challenge": joined.challenge, "team": joined.team, "server": server, "form": form}
    return render(request, "servers/form.html", context)


def _describe_fields(server: Server, names: Iterable[str]) -> list[tuple[str, str]]:
    labels = {field.name: capfirst(str(field.verbose_name)) for field in Server._meta.fields}
    values = [(labels[name], getattr(server, name)) for name in names]
    return [(label, {True: "yes", False: "no"}.get(value, value)) for label, value in values if value not in ("", None)]


def _mark_code(text: str) -> SafeString:
    """Turn a help text into HTML, with what stands between backticks as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


def _has_answered(entry: Entry) -> bool:
    """Return whether a Ping has passed. A server that answered its first measured requests needs no Ping either."""
    if entry.pings.filter(request__outcome=Outcome.ANSWERED, state_failure="").exists():
        return True
    first = entry.requests.order_by("planned_at").values_list("outcome", "occurrence")[:_FIRST_REQUESTS]
    return any(outcome == Outcome.ANSWERED and occurrence for outcome, occurrence in first)


@never_cache
def detail(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_entry(request.user, slug, entry_id)
    server, version = entry.server, entry.server.current_version()
    protocol, target = version.get_protocol(), version.build_target()
    member, organizer = is_member(request.user, server.team), is_organizer_of(request.user, entry.challenge)
    context = {
        "challenge": entry.challenge,
        "entry": entry,
        "approval_status": admissions.get_approval_status(entry),
        "server": server,
        "version": version,
        "protocol": protocol,
        "settings": [
            (each.label, each.describe(value))
            for each in protocol.settings
            if (value := each.read(version.settings)) or not each.nested
        ],
        "type_map": format_type_map(version.type_map),
        "has_token": bool(target.token),
        "header_names": list(target.headers),
        "is_token_lost": target.is_token_lost,
        "reply_help": [_mark_code(paragraph) for paragraph in protocol.describe(target)],
        "starter_help": _mark_code(protocol.starter_help),
        "firewall_help": _mark_code(protocol.firewall_help),
        "metadata": _describe_fields(server, (*registry.MANDATORY[1:], *registry.RECOMMENDED, *registry.OPTIONAL)),
        "has_answered": _has_answered(entry),
        "member": member,
        "organizer": organizer,
        "type_warnings": list_type_warnings(entry, for_organizer=organizer),
        **connection_details.describe_connection(request.user, entry),
        "check_command": connection_details.build_check_command(version) if member else "",
        "connect_command": connection_details.build_connect_command(version) if member else "",
        "starter_address": connection_details.get_starter_address(version),
        "starter_needs_proxy": connection_details.starter_needs_proxy(version),
        "changes": list_history(entry)[:SHOWN_CHANGES],
        "key_switches": keys.list_switch_times(server),
        "custom_parameters": json.dumps(server.custom_parameters, ensure_ascii=False),
    }
    return render(request, "servers/detail.html", context)


@require_POST
def approve(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_entry(request.user, slug, entry_id)
    if not is_organizer_of(request.user, entry.challenge):
        raise PermissionDenied("Only an organizer can approve a server.")
    with show_outcome(request):
        admissions.approve(entry, page_actor(request.user))
    return redirect("dashboard", slug)


@require_POST
def switch(request: SignedInRequest, slug: str, entry_id: int, action: Callable[[Entry, Actor], Any]) -> HttpResponse:
    with show_outcome(request):
        action(open_own_entry(request.user, slug, entry_id), page_actor(request.user))
    return redirect("server", slug, entry_id)


@require_POST
def withdraw(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    with show_outcome(request):
        admissions.withdraw(open_entry(request.user, slug, entry_id), page_actor(request.user))
    return redirect("server", slug, entry_id)


_ROTATION = {
    "prepare": (keys.prepare, "The new keys are ready. Put them in your server, then switch."),
    "switch": (keys.switch, "We now send the new secret. The old API key answers only requests sent before."),
    "discard": (keys.discard, "The new keys are discarded."),
}


@require_POST
def rotate_keys(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_own_entry(request.user, slug, entry_id)
    if (step := request.POST.get("step", "")) not in _ROTATION:
        return HttpResponseBadRequest(f"The step must be one of: {', '.join(_ROTATION)}.")
    action, done = _ROTATION[step]
    with show_outcome(request, done):
        action(entry.server, page_actor(request.user))
    return redirect("server", slug, entry_id)


def starter(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    return connection_details.download_starter(open_own_entry(request.user, slug, entry_id))


@require_POST
def accept_type(request: SignedInRequest, slug: str, name: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    proposed = get_object_or_404(admissions.find_proposed_types(challenge), name=name)
    admissions.accept_type(challenge, proposed.name, page_actor(request.user))
    return redirect("dashboard", slug)
