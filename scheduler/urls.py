from django.urls import include, path

from scheduler import views

urlpatterns = [
    path("queues/", include("scheduler.queues.pages")),
    path("incidents/", views.incident_log, name="incident-log"),
    path("servers/<int:entry_id>/ping/", views.ping, name="ping"),
    path("servers/<int:entry_id>/requests/", views.request_list, name="server-requests"),
    path("requests/<int:request_id>/resend/", views.resend, name="resend"),
    path("requests/<int:request_id>/", views.request_detail, name="request"),
    path("requests/<int:request_id>/responses/<int:response_id>/", views.response_body, name="response-body"),
]
