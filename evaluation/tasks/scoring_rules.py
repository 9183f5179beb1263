"""A task's scoring in words, and as a command."""

import shlex

from challenges.models import Task
from documents.models import Dataset
from evaluation.scoring_setup import options_of
from textmining.scoring.options import OFFICIAL_NAMES

MEASURES = {
    "f1": "micro F",
    "precision": "micro precision",
    "recall": "micro recall",
    "macro_f1": "macro F",
    "macro_precision": "macro precision",
    "macro_recall": "macro recall",
    "auc_ipr": "AUC iP/R",
    "micro_auc_ipr": "micro AUC iP/R",
    "accuracy": "accuracy",
    "mcc": "MCC",
}
OPTIONS = {
    "compat": "Rules",
    "types": "Entity types scored",
    "ignore_types": "Entity types are not compared",
    "overlap": "Overlapping a gold mention is enough",
    "by": "A prediction counts by",
    "unanswered": "Documents without an answer",
    "line_order": "The order of the lines is the ranking",
    "cutoff": "Best predictions counted in each document",
    "subtasks": "Subtasks",
    "approximate_span": "A span may be one word wider on each side",
    "approximate_recursive": "An inner event needs only its Themes",
    "decompose": "Each argument is scored apart",
}
_VALUES = OFFICIAL_NAMES | {"count": "count as empty answers", "skip": "are left out"}


def rules_of(task: Task) -> list[str]:
    rules = []
    for name, label in OPTIONS.items():
        if value := task.options.get(name):
            shown = ", ".join(value) if isinstance(value, list) else _VALUES.get(value, value)
            rules.append(label if value is True else f"{label}: {shown}")
    return rules


def command_for(dataset: Dataset) -> str:
    """The command that gives a team, at home, the figures that it gets here."""
    task, options = dataset.task, options_of(dataset)
    words = ["metaserver", "score", task.kind, "GOLD", "RUN"]
    words += [f"--type={name}" for name in options.types]
    words += [f"--map={name}={type}" for name, type in sorted(options.type_map.items())]
    words += {"skip": ["--skip-unanswered"], "count": ["--all"], None: []}[options.unanswered]
    for name, value in sorted(task.options.items()):
        if name not in ("types", "type_map", "unanswered"):
            words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    if dataset.vocabulary_id and task.kind == Task.Kind.CONCEPTS:
        words.append(f"--vocabulary={dataset.slug}-vocabulary.zip")
    return shlex.join(words)
