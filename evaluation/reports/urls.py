from django.urls import path

from evaluation.views.reports import comparison, document, hardest, report

urlpatterns = [
    path("reports/<int:report_id>/", report.summary, name="report"),
    path("reports/<int:report_id>/terms/", report.terms, name="report-terms"),
    path("reports/<int:report_id>/errors/", report.errors, name="report-errors"),
    path("reports/<int:report_id>/documents/", report.documents, name="report-documents"),
    path("reports/<int:report_id>/document/", document.document, name="report-document"),
    path("reports/<int:report_id>/comparison/", comparison.comparison, name="report-comparison"),
    path("corpora/<slug:corpus_slug>/hardest/", hardest.hardest, name="hardest"),
    path("corpora/<slug:corpus_slug>/hardest/document/", hardest.hardest_document, name="hardest-document"),
]
