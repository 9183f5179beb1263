"""A long job's runner names its function by a dotted path, which no linter checks."""

import inspect
import sys
from importlib import import_module

from django.apps import apps
from django.utils.module_loading import import_string

from common.long_jobs import LongJob, Runner


def test_every_kind_of_long_job_has_a_runner_whose_function_imports():
    import_module("metaserver.jobs")  # the worker's schedule, which imports every runner
    namespaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    runners = {each for namespace in namespaces for each in namespace.values() if type(each) is Runner}

    assert {runner.model for runner in runners} == {model for model in apps.get_models() if issubclass(model, LongJob)}
    for runner in runners:
        inspect.signature(import_string(runner.work)).bind("job", "lease")
