"""The `metaserver` command. Each subcommand loads Django only if it needs it."""

import io
import sys

import click

from metaserver.commands import administration, demo, reference_server, results, roles, serve
from metaserver.supervision import end_with_parent


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="annotation-metaserver")
def main() -> None:
    """Send scheduled load to annotation servers, and measure how they bear it."""
    end_with_parent()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # an export is the same file in every locale


for command in (
    demo.demo,
    serve.serve,
    roles.web,
    roles.gateway,
    roles.dispatcher,
    roles.worker,
    roles.beat,
    administration.invite,
    administration.apply,
    administration.manage,
    results.report,
    results.export,
    reference_server.reference_server,
):
    main.add_command(command)
