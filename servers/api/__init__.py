"""The REST API for servers."""
