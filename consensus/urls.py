"""The addresses of the Annotate and silver corpus pages."""

from django.urls import path

from consensus.views import annotate, silver

urlpatterns = [
    path("annotate/", annotate.annotate, name="annotate"),
    path("annotate/<int:inquiry_id>/", annotate.query_page, name="inquiry"),
    path("annotate/<int:inquiry_id>/download/", annotate.download, name="inquiry-download"),
    path("annotate/<int:inquiry_id>/delete/", annotate.delete, name="delete-inquiry"),
    path("silver/", silver.silver_corpora, name="silver-corpora"),
    path("silver/<int:silver_id>/", silver.silver, name="silver"),
    path("silver/<int:silver_id>/download/", silver.download, name="silver-download"),
    path("silver/<int:silver_id>/stop/", silver.stop, name="stop-silver"),
    path("silver/<int:silver_id>/delete/", silver.delete, name="delete-silver"),
]
