"""docker-compose.yml's roles and proxy as plain processes on loopback.

Commands, settings, health checks and the proxy's configuration are read from the real files. Only addresses change.
"""

import re
import ssl
import subprocess
from pathlib import Path

import httpx
import trustme
import yaml

from metaserver.startup import find_free_port
from tests.support.installation import METASERVER, wait_for

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
ROLES = ("web", "gateway", "dispatcher", "worker", "beat")
CADDYFILE = ROOT / "deploy" / "Caddyfile"
_VARIABLE = re.compile(r"\$\{(\w+)(?::([-?])([^}]*))?\}")


def environment_of(service, dot_env):
    def value(found):
        name, operator, operand = found.groups()
        return dot_env.get(name) or operand if operator == "-" else dot_env[name]

    listed = {name: _VARIABLE.sub(value, text) for name, text in SERVICES[service]["environment"].items()}
    return (dot_env if "env_file" in SERVICES[service] else {}) | listed


class Deployment:
    def __init__(self, installation, caddy, **dot_env):
        self.installation, self._caddy, self.processes = installation, caddy, {}
        ports = {installation.port, installation.gateway_port}
        while len(ports) < 5:
            ports.add(find_free_port("127.0.0.1"))
        self.http_port, https_port, health_port = ports - {installation.port, installation.gateway_port}
        self.url = f"https://127.0.0.1:{https_port}"
        self._moved = {"0.0.0.0": "127.0.0.1", "//web:": "//127.0.0.1:", "//gateway:": "//127.0.0.1:"}
        self._moved |= {"8000": installation.port, "8001": installation.gateway_port, "2020": health_port}
        dot_env |= {"METASERVER_HOST": f"127.0.0.1:{https_port}", "POSTGRES_PASSWORD": "unused"}
        dot_env["PROXY_TLS"] = self._issue_certificate()

        settings = environment_of("web", dot_env)
        settings["METASERVER_INTERNAL_GATEWAY_URL"] = self._here(settings["METASERVER_INTERNAL_GATEWAY_URL"])
        own = {name: installation.env[name] for name in ("DATABASE_URL", "REDIS_URL")}
        own |= {"METASERVER_TRUSTED_PROXIES": "127.0.0.1", "SSL_CERT_FILE": str(self.authority)}
        installation.env |= settings | own
        upstreams = dict(re.findall(r"\{\$(PROXY_WEB|PROXY_GATEWAY):([^}]+)\}", CADDYFILE.read_text()))
        self._proxy_env = environment_of("proxy", dot_env) | {
            **{name: self._here(f"//{address}").removeprefix("//") for name, address in upstreams.items()},
            "PROXY_BIND": "127.0.0.1",
            "PROXY_HTTP_PORT": str(self.http_port),
            "PROXY_HTTPS_PORT": str(https_port),
            "PROXY_HEALTH_PORT": str(health_port),
            "HOME": str(installation.folder / "proxy"),
        }

    def _issue_certificate(self):
        """Give the proxy a certificate, so that it does not request one from a certificate authority."""
        authority, folder = trustme.CA(), self.installation.folder
        self.authority, chain = folder / "authority.pem", folder / "certificate.pem"
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(chain)
        return f"{chain} {chain}"

    def _here(self, text):
        return re.sub("|".join(map(re.escape, self._moved)), lambda found: str(self._moved[found[0]]), text)

    def start(self, service):
        arguments = SERVICES[service]["command"]
        if service == "proxy":
            command = [self._caddy, *(each.replace("/etc/caddy/Caddyfile", str(CADDYFILE)) for each in arguments[1:])]
            env = self._proxy_env
        else:
            command, env = [*METASERVER, *map(self._here, arguments)], self.installation.env
        with (self.installation.folder / f"{service}.log").open("a") as log:
            options = {"stdout": log, "stderr": log, "stdin": subprocess.DEVNULL, "start_new_session": True}
            self.processes[service] = subprocess.Popen(command, env=env, cwd=self.installation.folder, **options)

    def stop(self, service):
        """Send SIGTERM to the first process only, as Docker does."""
        process = self.processes.pop(service)
        process.terminate()
        try:
            process.wait(30)
        finally:
            self.installation.stop(process)

    def is_healthy(self, service):
        _, *command = map(self._here, SERVICES[service]["healthcheck"]["test"])
        return subprocess.run([*command, "--noproxy", "*"], capture_output=True, timeout=30).returncode == 0

    def log(self, service):
        return (self.installation.folder / f"{service}.log").read_text()

    def client(self, address="127.0.0.1"):
        trusting = ssl.create_default_context(cafile=self.authority)
        transport = httpx.HTTPTransport(verify=trusting, local_address=address)
        return httpx.Client(base_url=self.url, transport=transport, trust_env=False, timeout=30)

    def up(self):
        for service in ("proxy", *ROLES):
            self.start(service)
        for service, process in self.processes.items():
            wait_for(lambda: process.poll() is not None or self.is_healthy(service), service, 180, 0.5)  # noqa: B023
            assert process.poll() is None, self.log(service)

    def down(self):
        for service in list(self.processes):
            self.stop(service)
            print(f"{service}:\n{self.log(service)}")
