"""The command-line options that the commands with targets share."""

import click


def parse_type_map(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for value in values:
        sources, _, target = value.partition("=")
        if not sources.strip() or not target.strip() or "=" in target:
            raise click.BadParameter(f"{value!r} is not like SYSTEMATIC=CHEMICAL, or FAMILY,TRIVIAL=CHEMICAL.")
        mapping |= {source.strip(): target.strip() for source in sources.split(",")}
    return mapping


set_option = click.option(
    "--set",
    "settings",
    metavar="NAME.KEY=VALUE",
    multiple=True,
    help="A setting of a target, or token_env, the environment variable that holds its token. May be repeated.",
)
map_option = click.option(
    "--map", "type_map", metavar="FROM=TO", multiple=True, callback=parse_type_map, help="Rename a type."
)
