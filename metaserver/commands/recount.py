import time

import click

from metaserver.commands.results import select_entries


@click.command()
@click.argument("slug")
@click.option("--rebuild", is_flag=True, help="First make them all again from the rows.")
def recount(slug: str, rebuild: bool) -> None:
    """Check a challenge's roll-ups, incidents and outages against its rows. Exits 1 if they differ."""
    entries, _ = select_entries(slug, None, None, None)
    from evaluation.live.periodic_job import order_rescoring
    from evaluation.models import Recount
    from evaluation.performance.recount.periodic_job import carry_on_recounts, order_rebuild
    from evaluation.performance.recount.verification import discrepancies

    if rebuild:
        order_rebuild(entries)
        order_rescoring(entries)
    if (under_way := Recount.objects.filter(entry__in=entries)).exists():
        click.echo("Finishing a recount. After a voiding, it waits for the requests that are still open.", err=True)
    while under_way.exists():
        carry_on_recounts()
        time.sleep(0.05)
    differing = False
    for entry in entries:
        found = discrepancies(entry)
        differing |= bool(found)
        for line in found or ["Its figures agree with the rows."]:
            click.echo(f"{entry.server.name}: {line}")
    if differing:
        raise click.ClickException("Some figures differ from the rows. --rebuild makes them again.")
