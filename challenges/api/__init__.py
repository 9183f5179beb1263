"""The REST API for accounts and teams, and the base classes that every app's API uses."""
