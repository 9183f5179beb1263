"""Tests never see the developer's data: they use TEST_DATABASE_URL, or else SQLite in a temporary folder."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="metaserver-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(("METASERVER_", "DATABASE_URL", "REDIS_URL"))]:
    del os.environ[_name]
os.environ |= {
    "METASERVER_DATA_DIR": _folder,
    "METASERVER_ALLOWED_NETWORKS": "127.0.0.0/8",
    "METASERVER_EUTILS_URL": "off",  # a test that imports PMIDs starts a stand-in
    "DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
}

from metaserver.settings import *  # noqa: E402, F403
from metaserver.settings import DATABASES  # noqa: E402

DATABASES["default"]["CONN_MAX_AGE"] = 0
WHITENOISE_AUTOREFRESH = True  # otherwise each new test client would first list every static file
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
