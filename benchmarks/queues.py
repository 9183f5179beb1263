"""How many documents a second a queue gets through, against servers that answer at once."""

import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from xmlrpc.server import SimpleXMLRPCServer

from benchmarks.bench import SET_UPS, SLUG, Bench, heading, installed, row
from tests.support.fleet import ScriptedServer, registration
from tests.support.installation import wait_for

DOCUMENTS = 2000
_START = """
from challenges.audit import FILE_ACTOR
from documents.models import Dataset
from scheduler.queues import control
from servers.models import Entry
entry, dataset = Entry.objects.get(server__name={0!r}), Dataset.objects.get(slug={0!r})
print(control.start(control.load(entry, dataset, FILE_ACTOR), FILE_ACTOR).pk)
"""


@contextmanager
def classifier() -> Iterator[int]:
    answer = {"interaction": [{"has_interaction": True, "confidence": 0.5}]}
    with SimpleXMLRPCServer(("127.0.0.1", 0), logRequests=False) as server:
        server.register_function(lambda text: answer, "Medline.getAnnotation")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def measure(bench: Bench, name: str) -> tuple[str, str]:
    before = bench.processor_seconds()
    query = f"SELECT seconds FROM scheduler_queue WHERE id = {bench.python(_START.format(name))} AND position = size"
    seconds = wait_for(lambda: bench.sql(query), "the queue to end", timeout=120, every=1)[0][0]
    used = bench.processor_seconds() - before
    wait_for(lambda: not bench.sql("SELECT 1 FROM scheduler_queue WHERE run_id IS NULL"), "its run")
    return f"{DOCUMENTS / seconds:.0f}", f"{used / DOCUMENTS * 1000:.1f}"


def main() -> None:
    heading("Protocol", "Set-up", "Documents a second", "Processor ms a document, all roles")
    for set_up in sys.argv[1:] or SET_UPS:
        with installed(set_up) as bench, classifier() as port:
            bench.start_serving()
            texts = "".join(f"{number}\tTitle {number}\tAspirin relieves headaches.\n" for number in range(DOCUMENTS))
            (bench.folder / "texts.tsv").write_text(texts)
            with closing(ScriptedServer("becalm", bench.gateway_url)) as tagger:
                direct = registration("xmlrpc", port, "key", "secret") | {"protocol": "xmlrpc", "types": ["ACT"]}
                direct["url"] = f"http://127.0.0.1:{port}/RPC2"
                kinds = {"xmlrpc": "act", "becalm": "mentions"}
                tasks = [{"slug": name, "kind": kind, "published": True} for name, kind in kinds.items()]
                corpora = [{"slug": name, "task": name, "path": "texts.tsv"} for name in kinds]
                servers = [direct, tagger.table()]
                bench.apply({"slug": SLUG, "name": "Bench", "tasks": tasks, "corpora": corpora, "servers": servers})
                for name in kinds:
                    row(name, set_up, *measure(bench, name))


if __name__ == "__main__":
    main()
