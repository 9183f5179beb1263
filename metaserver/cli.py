"""The `metaserver` command. A subcommand is imported only when it is called, and loads Django only if it needs it."""

import io
import sys
from importlib import import_module
from typing import Any

import click

# The commands in each module of metaserver.commands. A command's function has its name, with underscores.
_MODULES = {
    "administration": ("apply", "backup", "invite", "manage", "restore"),
    "benchmark": ("benchmark",),
    "check": ("check",),
    "connect": ("connect",),
    "consensus": ("consensus",),
    "convert": ("convert",),
    "demo": ("demo",),
    "reference_server": ("reference-server",),
    "results": ("export", "recount", "report"),
    "roles": ("beat", "dispatcher", "gateway", "serve", "web", "worker"),
    "score": ("score",),
}
COMMANDS = {command: module for module, commands in _MODULES.items() for command in commands}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"metaserver.commands.{COMMANDS[cmd_name]}"), cmd_name.replace("-", "_"))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except Exception as error:
            from metaserver.ops.storage_failures import describe_storage_failure

            if line := describe_storage_failure(error):
                raise click.ClickException(line) from None
            raise


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="annotation-metaserver")
def main() -> None:
    """Benchmark text-annotation servers for speed, reliability and accuracy."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # an export is the same file in every locale
