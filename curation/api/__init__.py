"""The REST API for curation projects and the annotation editor."""
