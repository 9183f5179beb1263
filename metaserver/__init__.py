"""The Django project and the `metaserver` command: settings, routes, periodic jobs, backups and the demo."""
