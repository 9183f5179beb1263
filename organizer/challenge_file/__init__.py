"""Reads a TOML challenge file, and updates the database to match it."""
