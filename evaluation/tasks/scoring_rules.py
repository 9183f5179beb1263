"""Describes how a task is scored, in words and as a `metaserver score` command."""

import shlex

from challenges.models import Task
from documents.models import Dataset
from evaluation.scoring_setup import build_options
from textmining.scoring.options import TYPE_MAP


def describe_rules(task: Task) -> list[str]:
    kind, rules = task.task_kind, []
    if compat := task.options.get("compat"):
        rules.append(f"Rules: {kind.official_scorers[compat]}")
    for option in kind.options:
        value = task.options.get(option.name)
        if value is True:
            rules.append(option.label)
        elif value is not None and option != TYPE_MAP:
            shown = ", ".join(value) if isinstance(value, list) else option.choices.get(value, value)
            rules.append(f"{option.label}: {shown}")
    if task.given:
        hidden = ", without their identifiers" if kind.needs_identifiers else ""
        rules.append(f"The texts come with the gold's mentions{hidden}.")
    if names := [each.name for each in task.list_extra_measures()]:
        rules.append(f"Also shown, but not ranked by: {'; '.join(names)}")
    return rules


def build_score_command(dataset: Dataset) -> str:
    """Return the command that gives a team the same scores on its own computer."""
    task, options = dataset.task, build_options(dataset)
    words = ["metaserver", "score", task.kind, "GOLD", "RUN"]
    words += [f"--type={name}" for name in options.types]
    words += [f"--map={name}={type}" for name, type in sorted(options.type_map.items())]
    words += {"skip": ["--skip-unanswered"], "count": ["--all"], None: []}[options.unanswered]
    for name, value in sorted(task.options.items()):
        if name not in ("types", "type_map", "unanswered"):
            words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
    if dataset.vocabulary_id and task.task_kind.takes_vocabulary:
        words.append(f"--vocabulary={dataset.slug}-vocabulary.zip")
    return shlex.join(words)
