"""The entry point of a long job's process. Its arguments are the model, the function, the id and the attempt."""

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
