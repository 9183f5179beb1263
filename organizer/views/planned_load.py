"""The panel of a server's page that shows its team how many requests are planned, since each may cost it money."""

from collections import Counter
from datetime import date

from django.http import HttpResponse
from django.shortcuts import render

from challenges.access import SignedInRequest
from organizer.load_preview import preview_load
from organizer.windows import get_windows
from servers.access import open_entry


def panel(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_entry(request.user, slug, entry_id)
    windows, by_day = [], Counter[date]()
    for window in get_windows(entry.challenge).filter(paused=False).order_by("starts_at"):
        datasets = list(window.datasets.all())
        if datasets and (load := preview_load(entry.challenge, window, datasets)).requests:
            windows.append((window, load))
            by_day.update({each.day: each.requests for each in load.days})
    day, most = by_day.most_common(1)[0] if by_day else (None, 0)
    context = {"windows": windows, "busiest_day": day, "most": most, "limit": entry.server.daily_limit}
    return render(request, "organizer/planned_load.html", context)
