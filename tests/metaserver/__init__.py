"""Tests of the settings, commands, backups and monitoring."""
