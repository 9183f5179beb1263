"""The pages that list, load and control queues."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest, challenges_visible_to, is_organizer_of, open_challenge
from challenges.audit import page_actor
from challenges.models import Phase
from common.form_errors import show_errors_on, show_outcome
from scheduler.access import QUEUE_ACTIONS, find_loadable, list_permitted_actions, open_queue, queues_visible_to
from scheduler.forms import LoadQueuesForm, read_document_number, read_time_limit
from scheduler.queues import control
from scheduler.queues.models import MAX_TIME_LIMIT, MIN_TIME_LIMIT, Queue
from scheduler.queues.rules import MAX_TEST_SERVERS
from scheduler.queues.status import QueueStatus, explain_failure, find_failures

QUEUES_A_PAGE, FAILURES_A_PAGE = 50, 20


def queue_list(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, now = open_challenge(challenges_visible_to(request.user), slug), timezone.now()
    organizer = is_organizer_of(request.user, challenge)
    sent = request.POST.get("kind", "practice") if request.method == "POST" else None
    if sent == "test" and not organizer:
        raise PermissionDenied("Only an organizer can load a test queue.")
    loading = {}
    for kind in ("practice", "test"):
        offered = find_loadable(request.user, challenge, is_test=kind == "test")
        form = loading[kind] = LoadQueuesForm(request.POST if sent == kind else None, kind, *offered)
        if form.is_valid():
            with show_errors_on(form):
                chosen = form.cleaned_data
                loaded = control.load_all(list(chosen["servers"]), chosen["dataset"], page_actor(request.user))
                if len(loaded) == 1 and kind == "practice":
                    return redirect("queue", slug, loaded[0].pk)
                messages.success(request, f"Loaded {len(loaded)} queue{pluralize(loaded)}.")
                return redirect("queues", slug)
    queues = queues_visible_to(request.user).filter(entry__challenge=challenge)
    page = Paginator(queues, QUEUES_A_PAGE).get_page(request.GET.get("page"))
    open_phases = Phase.unclosed(now).filter(challenge=challenge, starts_at__lte=now)
    context = {
        "challenge": challenge,
        "page": page,
        "statuses": [QueueStatus(queue) for queue in page],
        "organizer": organizer,
        "has_servers": find_loadable(request.user, challenge, is_test=False)[1].exists(),
        "practice_is_open": open_phases.exclude(kind=Phase.Kind.TEST).exists(),
        "max_servers": MAX_TEST_SERVERS,
    }
    return render(request, "scheduler/queues/list.html", context | loading)


def queue_detail(request: SignedInRequest, slug: str, queue_id: int) -> HttpResponse:
    queue = open_queue(request.user, slug, queue_id)
    page = Paginator(find_failures(queue), FAILURES_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "challenge": queue.entry.challenge,
        "queue": queue,
        "progress": QueueStatus(queue),
        "may": {action.replace("-", "_"): True for action in list_permitted_actions(request.user, queue)},
        "page": page,
        "failures": [explain_failure(each) for each in page],
        "limits": (MIN_TIME_LIMIT, MAX_TIME_LIMIT),
    }
    return render(request, "scheduler/queues/queue.html", context)


@require_POST
def act(request: SignedInRequest, slug: str, queue_id: int, action: str) -> HttpResponse:
    queue, by = open_queue(request.user, slug, queue_id, action), page_actor(request.user)
    with show_outcome(request):
        if action == "pass":
            control.pass_document(queue, by, read_document_number(request.POST))
        elif action == "time-limit":
            control.set_time_limit(queue, by, read_time_limit(request.POST))
        else:
            queue = QUEUE_ACTIONS[action](queue, by)
    return redirect("queues", slug) if queue.state == Queue.State.CLEARED else redirect("queue", slug, queue_id)
