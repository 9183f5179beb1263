"""Creating, setting up and deleting curation projects."""
