import click

from metaserver import environment
from metaserver.commands.roles import PORT, host_option
from metaserver.ops.supervisor import Supervisor
from metaserver.startup import exclusively, listen, load_django, require_public_urls


@click.command()
@host_option
@click.option("--port", default=8000, type=PORT, help="For people: the pages.")
@click.option("--gateway-port", default=8001, type=PORT, help="For annotation servers: providers and callbacks.")
def serve(host: str, port: int, gateway_port: int) -> None:
    """Migrate, then run every role on this machine until stopped."""
    require_public_urls(host, {"METASERVER_PUBLIC_URL": port, "METASERVER_GATEWAY_URL": gateway_port})
    with Supervisor() as supervisor, exclusively("serve", refusal=already_serving()):
        start_roles(supervisor, host, port, gateway_port)
        from django.conf import settings

        from challenges.invitations import invite_first_administrator

        click.echo(f"Pages: {settings.PUBLIC_URL}\nGateway: {settings.GATEWAY_URL}")
        if link := invite_first_administrator():
            click.echo(f"Open this link, which works once, to make the administrator: {link}")
        supervisor.watch()


def already_serving() -> str:
    return f"A metaserver is already serving {environment.data_dir()}."


def start_roles(supervisor: Supervisor, host: str, port: int, gateway_port: int) -> None:
    with listen(host, port), listen(host, gateway_port):
        environment.remember_address("web", host, port)
        environment.remember_address("gateway", host, gateway_port)
    load_django()
    from scheduler.runtime.health import forget_pulses

    forget_pulses()
    supervisor.start("gateway", "gateway", "--host", host, "--port", gateway_port)
    supervisor.start("web", "web", "--host", host, "--port", port)
    for role in ("dispatcher", "beat", "worker"):
        supervisor.start(role, role)
