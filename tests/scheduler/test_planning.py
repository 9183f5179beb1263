"""Turning windows into requests."""

from datetime import UTC, datetime, timedelta

import pytest

from challenges.models import Challenge
from scheduler.models import Occurrence, Request, Window
from scheduler.planning.agenda import list_window_statuses
from scheduler.planning.periodic_job import PlanningJob
from scheduler.planning.planner import plan_windows, read_pools
from tests.support.rows import at, make_challenge, make_dataset, make_entry, make_window, seconds_of
from textmining.measurement import load_plan

DAY = 86_400


@pytest.fixture
def plan_at(db, time_machine):
    read_pools.cache_clear()  # each test uses the same corpus ids
    time_machine.move_to(at(-5), tick=False)

    def plan(instant):
        time_machine.move_to(instant if isinstance(instant, datetime) else at(instant), tick=False)
        plan_windows()

    return plan


@pytest.fixture
def challenge(plan_at):
    return make_challenge(timezone="Europe/Madrid")


def schedule(entry):
    """Each request's second, without its stagger, and its documents."""
    return [(round(seconds_of(each.planned_at), 1), each.documents) for each in entry.requests.order_by("planned_at")]


def test_every_approved_entry_gets_the_same_documents_once(challenge, plan_at):
    one, other = make_entry(challenge, "one"), make_entry(challenge, "other")
    waiting = make_entry(challenge, "waiting", approved_at=None)
    make_window(challenge, make_dataset(challenge), make_dataset(challenge, "patents"), batch_min=1, batch_max=3)

    for second in (-5, -5, 3, 40):
        plan_at(second)

    assert [second for second, _ in schedule(one)] == list(range(30))
    assert (schedule(other), schedule(waiting)) == (schedule(one), [])
    assert {(each.provider, each.size / len(each.documents)) for each in one.requests.all()} == {
        ("abstracts", 24),
        ("patents", 24),
    }


@pytest.mark.parametrize("pattern", list(load_plan.PATTERNS))
def test_a_server_that_joins_late_gets_the_remaining_requests(challenge, plan_at, pattern):
    early = make_entry(challenge, "early")
    make_window(challenge, make_dataset(challenge), duration=1500, rate=0.2, pattern=pattern, burst_size=2)
    for second in range(-5, 1400, 50):
        plan_at(second)

    late = make_entry(challenge, "late", approved_at=at(1402))
    plan_at(1402)
    plan_at(1460)

    remainder = early.requests.filter(planned_at__gte=at(1402)).order_by("pk")
    assert [documents for _, documents in schedule(late)] == [each.documents for each in remainder] != []


def test_a_change_takes_effect_soon_and_repeats_no_document(challenge, plan_at):
    entry = make_entry(challenge)
    window = make_window(challenge, make_dataset(challenge, size=60), duration=20)
    plan_at(-5)

    Window.objects.filter(pk=window.pk).update(rate=2)
    plan_at(8)

    assert [second for second, _ in schedule(entry)] == [*range(10), *(half / 2 for half in range(20, 40))]
    assert len({documents[0] for _, documents in schedule(entry)}) == 30


def test_a_pause_leaves_a_hole_and_repeats_no_document(challenge, plan_at):
    entry = make_entry(challenge)
    make_window(challenge, make_dataset(challenge, size=13), duration=20)
    plan_at(-5)

    for second, paused in ((3, True), (10, False)):
        Window.objects.update(paused=paused)
        plan_at(second)

    assert [second for second, _ in schedule(entry)] == [*range(5), *range(12, 20)]
    assert len({documents[0] for _, documents in schedule(entry)}) == 13


def test_a_window_that_began_long_ago_is_not_computed_from_its_start(challenge, plan_at, monkeypatch):
    computed, regular = [], load_plan.PATTERNS["regular"]
    monkeypatch.setitem(load_plan.PATTERNS, "regular", lambda *given: computed.append(1) or regular(*given))
    entry = make_entry(challenge, approved_at=at(-5))
    make_window(challenge, make_dataset(challenge), starts_at=at(-2 * DAY), duration=30 * DAY)

    plan_at(-5)

    assert [second for second, _ in schedule(entry)] == list(range(-5, 55))
    assert len(computed) < 200


def test_after_long_downtime_entries_still_agree_and_only_ten_minutes_get_rows(challenge, plan_at):
    one, other = make_entry(challenge, "one"), make_entry(challenge, "other")
    make_window(challenge, make_dataset(challenge), duration=2 * DAY, rate=0.5)
    plan_at(-5)

    plan_at(DAY)

    assert [second for second, _ in schedule(one)] == [*range(0, 55, 2), *range(DAY - 600, DAY + 60, 2)]
    assert schedule(one) == schedule(other)


def test_a_window_stays_within_its_phase(challenge, plan_at):
    entry = make_entry(challenge)
    challenge.phases.update(starts_at=at(4), ends_at=at(7))
    make_window(challenge, make_dataset(challenge))

    plan_at(-5)

    assert [second for second, _ in schedule(entry)] == [4, 5, 6]


@pytest.mark.parametrize(("month", "day"), [(3, 27), (10, 30)])
def test_a_clock_change_neither_drops_nor_doubles_a_window(challenge, plan_at, month, day):
    since = datetime(2027, month, day, tzinfo=UTC)
    make_entry(challenge)
    make_window(challenge, make_dataset(challenge), starts_at=since, repeat="30 2 * * *", duration=2)

    for half_hours in range(3 * 48):
        plan_at(since + timedelta(minutes=30 * half_hours, seconds=-5))

    days = [start.date() - since.date() for start in Occurrence.objects.values_list("starts_at", flat=True)]
    assert sorted(days) == [timedelta(days=number) for number in range(3)]
    assert Request.objects.count() == 6


def test_the_job_extends_the_plan_in_steps_and_follows_changes_at_once(challenge, time_machine):
    entry, job = make_entry(challenge), PlanningJob()
    make_window(challenge, make_dataset(challenge), duration=600)

    def count_at(second, entry=entry):
        time_machine.move_to(at(second), tick=False)
        job()
        return entry.requests.count()

    assert [count_at(second) for second in (-5, -5, -1, 0)] == [55, 55, 55, 60]
    assert count_at(1, make_entry(challenge, "late", approved_at=at(1))) == 60
    Window.objects.update(paused=True)
    assert count_at(1) == 3


def test_a_windows_status_changes_with_time(challenge, plan_at):
    make_window(challenge, make_dataset(challenge))
    seen = []

    for second in (-5, 10, 31):
        plan_at(second)
        seen += [(item.status, item.at) for item in list_window_statuses(challenge)]

    assert seen == [("starts", at(0)), ("running until", at(30)), ("finished", None)]


def test_a_team_gets_load_only_from_when_it_accepts_the_terms(challenge, plan_at):
    entry = make_entry(challenge)
    make_window(challenge, make_dataset(challenge), duration=200)
    plan_at(-5)
    assert entry.requests.exists()

    Challenge.objects.update(terms="First text")
    plan_at(-4)
    plan_at(100)
    assert schedule(entry) == []

    challenge.acceptances.create(team=entry.server.team, text="First text", accepted_at=at(120))
    Challenge.objects.update(terms="Second text")
    plan_at(150)
    assert [int(second) for second, _ in schedule(entry)] == list(range(120, 200))


def test_only_a_baselines_team_without_members_gets_load_without_accepting_the_terms(challenge, plan_at):
    baseline, deserted, with_member = (make_entry(challenge, name) for name in ("baseline", "deserted", "member"))
    challenge.entries.exclude(pk=deserted.pk).update(baseline=True)
    with_member.server.team.members.create(email="member@example.org")
    Challenge.objects.update(terms="Cite us.")
    make_window(challenge, make_dataset(challenge), duration=20)

    plan_at(-5)

    assert [len(schedule(each)) for each in (baseline, deserted, with_member)] == [20, 0, 0]
