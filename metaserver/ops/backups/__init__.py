"""Writes all stored data to one file, which any later release can restore to SQLite or PostgreSQL."""
