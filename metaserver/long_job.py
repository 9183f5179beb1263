"""The process that `long_jobs.Runner.tend` starts, given the model, the work, the job's id and the attempt's number."""

import os
import sys

import django
from django.apps import apps

if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "metaserver.settings"
    django.setup()

    from common.long_jobs import Runner

    model, work, job_id, attempt = sys.argv[1:]
    Runner(apps.get_model(model), work).run(int(job_id), int(attempt))
