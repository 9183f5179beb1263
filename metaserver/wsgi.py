"""The WSGI application that the web process serves."""

import os

from django.core.wsgi import get_wsgi_application

from metaserver.ops.request_queue import RequestQueue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "metaserver.settings")
application = RequestQueue(get_wsgi_application())
