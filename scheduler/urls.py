from django.urls import include, path

from scheduler.views import requests

urlpatterns = [
    path("queues/", include("scheduler.views.queues")),
    path("incidents/", requests.incident_log, name="incident-log"),
    path("servers/<int:entry_id>/ping/", requests.ping, name="ping"),
    path("servers/<int:entry_id>/requests/", requests.request_list, name="server-requests"),
    path("requests/<int:request_id>/resend/", requests.resend, name="resend"),
    path("requests/<int:request_id>/", requests.request_detail, name="request"),
    path("requests/<int:request_id>/responses/<int:response_id>/", requests.response_body, name="response-body"),
]
