"""Registers connected servers, and runs `metaserver connect` for them."""

import json
import subprocess

from tests.support.fleet import registration
from tests.support.installation import METASERVER, wait_for


def register_connected(name, **changes):
    table = registration(name, 0, f"key-of-{name}", "unused") | {"protocol": "connected"} | changes
    return {key: value for key, value in table.items() if key not in ("url", "formats")}


def wait_for_score(installation):
    """Return the micro figures of the one run, which a queue leaves when it ends."""
    [(figures,)] = wait_for(lambda: installation.sql("SELECT figures FROM evaluation_result"), "a score", timeout=180)
    return json.loads(figures)["micro"]


class Connection:
    def __init__(self, installation, name, *arguments, gateway_url=None, command=METASERVER, **env):
        self._installation, self._log = installation, installation.folder / f"connect-{name}-{id(self)}.log"
        env = installation.env | {"METASERVER_API_KEY": f"key-of-{name}"} | env
        line = [*command, "connect", gateway_url or installation.gateway_url, *arguments]
        with self._log.open("w") as log:
            options = {"stdout": log, "stderr": log, "stdin": subprocess.DEVNULL, "start_new_session": True}
            self.process = subprocess.Popen(line, env=env, cwd=installation.folder, **options)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        print(self.log())

    def log(self):
        return self._log.read_text()

    def wait_until_connected(self, times=1, timeout=60):
        wait_for(lambda: self.log().count("Connected as") >= times or self.process.poll(), "a connection", timeout)
        assert self.process.poll() is None, self.log()

    def stop(self):
        return self._installation.stop(self.process)
