from django.urls import path

from consensus import views
from consensus.silver import views as silver

urlpatterns = [
    path("annotate/", views.annotate, name="annotate"),
    path("annotate/<int:inquiry_id>/", views.inquiry, name="inquiry"),
    path("annotate/<int:inquiry_id>/download/", views.download, name="inquiry-download"),
    path("annotate/<int:inquiry_id>/delete/", views.delete, name="delete-inquiry"),
    path("silver/", silver.silver_corpora, name="silver-corpora"),
    path("silver/<int:silver_id>/", silver.silver, name="silver"),
    path("silver/<int:silver_id>/download/", silver.download, name="silver-download"),
    path("silver/<int:silver_id>/stop/", silver.stop, name="stop-silver"),
    path("silver/<int:silver_id>/delete/", silver.delete, name="delete-silver"),
]
