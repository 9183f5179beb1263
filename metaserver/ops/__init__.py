"""Tools for running an installation: supervising processes, backups, monitoring and handling web requests."""
