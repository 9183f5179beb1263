"""Pages for editing, publishing and deleting a task."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from challenges.models import Task
from common.form_errors import show_errors_on
from organizer import tasks
from organizer.forms.tasks import TaskForm
from organizer.views.common import get_organized_challenge, show_outcome

_ANNOUNCEMENTS = {
    ("published", True): "The task {} is published.",
    ("published", False): "The task {} is a draft again.",
    ("results_published", True): "The results of {} are published.",
    ("results_published", False): "The results of {} are hidden again.",
}


def edit_task(request: SignedInRequest, slug: str, task_slug: str | None = None) -> HttpResponse:
    challenge = get_organized_challenge(request, slug)
    task = get_object_or_404(challenge.tasks, slug=task_slug) if task_slug else Task(challenge=challenge)
    form = TaskForm(request, task)
    if form.is_valid():
        with show_errors_on(form):
            tasks.save_task(task, form.values(), page_actor(request.user, request.GET))
            messages.success(request, f"The task {task.slug} is saved.")
            return redirect("setup", slug)
    return render(request, "organizer/task.html", {"challenge": challenge, "form": form, "task_slug": task_slug})


@require_POST
def switch(request: SignedInRequest, slug: str, task_slug: str, name: str, on: bool) -> HttpResponse:
    task = get_object_or_404(get_organized_challenge(request, slug).tasks, slug=task_slug)
    with show_outcome(request, _ANNOUNCEMENTS[name, on].format(task.slug)):
        tasks.save_task(task, {name: on}, page_actor(request.user, request.GET))
    return redirect("setup", slug)


@require_POST
def delete_task(request: SignedInRequest, slug: str, task_slug: str) -> HttpResponse:
    task = get_object_or_404(get_organized_challenge(request, slug).tasks, slug=task_slug)
    with show_outcome(request, f"The task {task.slug} is deleted."):
        tasks.delete_task(task, page_actor(request.user))
    return redirect("setup", slug)
