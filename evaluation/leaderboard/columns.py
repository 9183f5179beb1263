"""The label, unit, definition and better direction of every metric, for pages, exports and the API's schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from common.tables import Column
from common.templatetags.figures import NO_DATA, count, format_duration, format_figure, format_share


def places(value: float | str | None, count: int | None = None) -> str:
    """Format a score with `count` decimal places. The default is four, as in `metaserver score`."""
    return NO_DATA if value is None or isinstance(value, str) else f"{value:.{count or 4}f}"


def _format_time_per_byte(seconds: float | None) -> str:
    return NO_DATA if seconds is None else f"{format_duration(seconds)}/B"


def format_caching_verdict(verdict: str | None) -> str:
    return verdict or "not tested"


def _format_days(days: float) -> str:
    if 0 < days < 0.01:
        return "<0.01"
    return f"{days:.2f}" if days < 1 else format_figure(days)


def _count_column(key: str, label: str, definition: str, unit: str = "requests") -> Column:
    return Column(key, label, int, count, definition, unit)


def _time_column(key: str, label: str, definition: str) -> Column:
    return Column(key, label, float, format_duration, definition, "seconds", "lowest")


def _share_column(key: str, label: str, definition: str) -> Column:
    return Column(key, label, float, format_share, definition, "share", "highest")


def _score_column(key: str, label: str, definition: str) -> Column:
    return Column(key, label, float, places, definition, "", "highest")


def _rank_column(key: str, label: str, definition: str) -> Column:
    return Column(key, label, int, definition=f"{definition} Ties share a rank.", best="lowest")


_ALL = (
    Column("name", "Server"),
    Column("team", "Team"),
    Column("protocol", "Protocol"),
    Column("provider", "Document source"),
    Column("baseline", "Baseline", bool, definition="The organizers marked it as a baseline to compare others with."),
    _rank_column("speed_rank", "Speed rank", "Its place by penalised time, among the servers of the same protocol."),
    _rank_column("reliability_rank", "Reliability rank", "Its place by the share of requests that it answered."),
    _rank_column("quality_rank", "Quality rank", "Its place by score, among the servers with the same task and types."),
    Column("scored_on", "Scored on", definition="The task, and the types that the server declares and the gold has."),
    Column("measure", "Measure", definition="The measure that the score uses, such as F1."),
    _score_column(
        "score",
        "Score",
        "How well its annotations match the gold, which is the annotations taken to be right. Higher is better. "
        "The task chooses the measure: micro means counted over all documents together, and AUC iP/R is the area "
        "under the interpolated precision-recall curve of a ranked list. "
        "Only a document's first request counts, and a failed one counts as an empty answer.",
    ),
    Column("score_low", "95 % from", float, places, "The lower end of the score's 95 % bootstrap interval."),
    Column("score_high", "95 % to", float, places, "The upper end of that interval."),
    _score_column("precision", "Precision", "The share of its annotations that are right."),
    _score_column("recall", "Recall", "The share of the gold annotations that it found."),
    _score_column("f1", "F1", "The harmonic mean of precision and recall. It is high only if both are."),
    _share_column("coverage", "Coverage", "The share of the task's documents that it is scored on, answered or not."),
    _count_column("scored_documents", "Scored", "The number of documents that it is scored on.", "documents"),
    Column("unranked", "Unranked", definition="Why it has no speed or reliability rank."),
    Column("quality_unranked", "No quality rank", definition="Why its score has no rank."),
    Column(
        "caching",
        "Caching",
        show=format_caching_verdict,
        definition=(
            "Whether it answers from a cache: "
            "clean (its annotations followed a changed text), caching or inconclusive. It is null if not tested."
        ),
    ),
    Column("provisional", "Provisional", bool, definition="The phase is open, or not all of it has been counted yet."),
    _count_column(
        "requests",
        "Requests",
        "Requests that have ended, including those that were excluded as our fault. "
        "A server has more than others if it joined earlier, or if it was also sent a whole dataset.",
    )._replace(best="highest"),
    _count_column("answered", "Answered", "A readable response came by the deadline."),
    _count_column("invalid", "Invalid", "Only unreadable responses came by the deadline."),
    _count_column("refused", "Refused", "The connection or the acknowledgement failed."),
    _count_column("expired", "Expired", "Nothing came by the deadline."),
    _count_column(
        "skipped",
        "Skipped",
        (
            "Not sent, because the server was halted or suspended, was past its daily limit, or had too many "
            "open requests."
        ),
    ),
    _count_column("void", "Excluded", "The fault was ours, or the organizers excluded it. It counts for nothing."),
    _count_column("documents", "Documents", "Documents in answered requests.", "documents"),
    _count_column("bytes", "Bytes", "UTF-8 bytes of title and abstract in answered requests.", "bytes"),
    _count_column("annotations", "Annotations", "Annotations in answered requests.", "annotations"),
    _count_column("flagged", "Flagged", "Annotations that do not match the text.", "annotations"),
    _share_column(
        "answered_share",
        "Answered",
        "The share of its requests that got a readable response by the deadline. "
        "Requests that failed through our fault are left out.",
    ),
    _share_column(
        "verified_share",
        "Verified",
        "The share of the requested documents that came back with at least one annotation that is really in the text. "
        "It shows that the server read the text. The gold is not used, and a document with nothing to find "
        "lowers this share too.",
    ),
    _time_column(
        "charged_time",
        "Penalised time",
        "The mean response time, in which a failed request counts as its whole deadline.",
    ),
    _time_column("art", "ART", "Average response time: the mean over its answered requests."),
    _time_column("median", "Median", "Half of the answered requests took no longer."),
    _time_column("p95", "p95", "95 % of the answered requests took no longer."),
    _time_column("p99", "p99", "99 % of the answered requests took no longer."),
    Column(
        "tokens_per_document",
        "Tokens",
        float,
        format_figure,
        "Mean tokens, of input and output, that a language model reported for an answered document.",
        "tokens a document",
    ),
    Column(
        "mad",
        "MAD",
        float,
        format_figure,
        "Mean annotations per document, over the documents that it answered.",
        "annotations a document",
        "highest",
    ),
    _time_column("mtdv", "MTDV", "Mean time per document volume: response time per byte of text.")._replace(
        show=_format_time_per_byte, unit="seconds a byte"
    ),
    _time_column("mtsa", "MTSA", "Mean time to seek annotations: response time per annotation.")._replace(
        unit="seconds an annotation"
    ),
    _count_column(
        "outages",
        "Outages",
        "How often it was down for three intervals in a row, or failed every request of a window (a scheduled period "
        "of load). An interval is the time between two health checks. The server is down if it answers none of the "
        "interval's requests or, when none is due, if it fails the check.",
        "outages",
    )._replace(best="lowest"),
    _time_column(
        "mtbf", "MTBF", "Mean time between failures: the time that it was up, divided by its outages."
    )._replace(best="highest"),
    _time_column("mttr", "MTTR", "Mean time to repair: mean length of the outages that have ended."),
    _share_column("availability", "Availability", "The share of the monitored time in which it had no outage."),
    Column("observed", "Monitored", float, format_duration, "Time for which we monitored it, up or down.", "seconds"),
    Column(
        "days_observed", "Days", float, _format_days, "Days for which we monitored it, up or down.", "days", "highest"
    ),
    _time_column(
        "lateness_p99", "Our lateness", "We sent 99 % of the requests at most this long after their planned time."
    ),
)
METRIC_COLUMNS = {column.key: column for column in _ALL}


def get_columns(keys: str | Sequence[str]) -> list[Column]:
    return [METRIC_COLUMNS[key] for key in (keys.split() if isinstance(keys, str) else keys)]


def drop_empty_token_column(columns: Sequence[Column], rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    """Only language models report tokens, so most tables do without that column."""
    has_tokens = any(row.get("tokens_per_document") for row in rows)
    return [column for column in columns if has_tokens or column.key != "tokens_per_document"]
