"""The commands `invite`, `apply` and `manage`."""

import os
from pathlib import Path

import click

from metaserver.startup import BadInput, load_django


@click.command()
@click.argument("email")
def invite(email: str) -> None:
    """Print a link that makes EMAIL an organizer."""
    load_django()
    from django.core.exceptions import ValidationError
    from django.forms import EmailField

    from challenges import invitations
    from challenges.models import Invitation

    try:
        email = EmailField(max_length=254).clean(email)
    except ValidationError:
        raise BadInput(f"{email!r} is not an e-mail address.") from None
    click.echo(invitations.invite(Invitation.Role.ORGANIZER, email=email))


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--confirm", is_flag=True, help="Go on even if published results change.")
def apply(file: Path, confirm: bool) -> None:
    """Create or update a challenge from a TOML file, all or nothing."""
    load_django()
    from organizer.challenge_file.loader import apply_file
    from organizer.challenge_file.schema import ChallengeFileError

    try:
        applied = apply_file(file, confirmed=confirm)
    except ChallengeFileError as error:
        raise BadInput(f"{file}: {error}") from None
    for warning in applied.warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo("\n".join([*applied.changes, *applied.secrets]) or "Nothing changed.")


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": []})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's management commands."""
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "metaserver.settings"
    execute_from_command_line(["metaserver manage", *arguments])
