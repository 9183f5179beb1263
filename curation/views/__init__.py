"""The pages of curation projects, including the annotation editor."""
