"""The process that `imports.tend_imports` starts, with an import's id and the number of the attempt."""

import os
import sys

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "metaserver.settings"
django.setup()

from metaserver.organizing.importer import run_import  # noqa: E402

run_import(int(sys.argv[1]), int(sys.argv[2]))
