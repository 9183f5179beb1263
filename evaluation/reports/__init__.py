"""Stores error reports, which list what a run got right and wrong, and reads them for pages and the API."""
