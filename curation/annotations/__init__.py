"""The rules, storage and suggestions for the annotations of a curation project."""
