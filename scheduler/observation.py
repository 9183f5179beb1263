"""Self-checks, and the unobserved time between them."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from msgspec import Struct

from scheduler.health import pulse
from scheduler.limits import MAX_CHECK_SPACING
from scheduler.models import Gap, Watch
from scheduler.timing import Blindness

SELF_CHECK_PATH = "/internal/self-check"


class SelfCheck(Struct):
    """The dispatcher's word that all it knew before `as_of` is committed or listed here."""

    incarnation: str
    sequence: int
    as_of: datetime
    blind: list[Blindness]


def self_check_token() -> str:
    return salted_hmac("self-check", "", algorithm="sha256").hexdigest()


@transaction.atomic
def record_self_check(check: SelfCheck, gateway_incarnation: str) -> None:
    now, incarnations = timezone.now(), f"{check.incarnation} {gateway_incarnation}"
    blind = list(check.blind)
    if last := Watch.objects.select_for_update().first():
        if last.incarnations != incarnations:
            blind.append(Blindness(min(last.observed_until, now), max(last.checked_at, now), Gap.Reason.RESTART))
        elif check.sequence != last.sequence + 1 or now - last.checked_at > MAX_CHECK_SPACING:
            blind.append(Blindness(last.observed_until, now, Gap.Reason.MISSED_CHECK))
    for each in blind:
        add_gap(each)
    facts = {"observed_until": check.as_of, "checked_at": now, "incarnations": incarnations, "sequence": check.sequence}
    Watch(pk=1, **facts).save()
    pulse("gateway")


def add_gap(blind: Blindness) -> None:
    touching = Gap.objects.filter(reason=blind.reason, starts_at__lte=blind.ends_at, ends_at__gte=blind.starts_at)
    gap = touching.first() or Gap(starts_at=blind.starts_at, ends_at=blind.ends_at, reason=blind.reason)
    gap.starts_at, gap.ends_at = min(gap.starts_at, blind.starts_at), max(gap.ends_at, blind.ends_at)
    gap.save()


def gaps_since(instant: datetime) -> list[Gap]:
    """Read the watermark first: the gaps before it are then complete."""
    return list(Gap.objects.filter(ends_at__gte=instant).order_by("starts_at"))


def merged(gaps: Iterable[Gap]) -> list[Gap]:
    """For showing: one failure often leaves gaps of several reasons. The earliest gives its reason to the whole."""
    wholes: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: gap.starts_at):
        if wholes and gap.starts_at <= wholes[-1].ends_at:
            wholes[-1].ends_at = max(wholes[-1].ends_at, gap.ends_at)
        else:
            wholes.append(Gap(starts_at=gap.starts_at, ends_at=gap.ends_at, reason=gap.reason))
    return wholes


def gap_touching(gaps: Sequence[Gap], starts_at: datetime, ends_at: datetime) -> Gap | None:
    return next((gap for gap in gaps if gap.starts_at <= ends_at and starts_at <= gap.ends_at), None)
