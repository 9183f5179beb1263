"""Helpers that every app uses: long jobs, charts, tables, downloads, form fields and paging."""
