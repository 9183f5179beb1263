"""BeCalm annotation servers for tests. They share no code with the product, and record what happens to them."""

import json
import re
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

from metaserver.demo import SAMPLE_DIR

LONG_WORD = re.compile(r"\b\w{9,}\b")
SAMPLE_CORPORA = [
    {"slug": provider, "provider": provider, "path": str(SAMPLE_DIR / f"{provider}.pubtator")}
    for provider in ("patents", "abstracts", "pubmed")
]
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def post(url, body):
    try:
        with _opener.open(url, body, timeout=20) as reply:
            return reply.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.read()


@dataclass
class Job:
    id: int
    source: str
    documents: list
    arrived: float
    size: int = 0
    annotations: list = field(default_factory=list)
    fetch_seconds: float = 0
    answered: float | None = None
    reply: dict | None = None

    @property
    def seconds(self):
        """The server's own work. A response time leaves out the wait for the documents too."""
        return self.answered - self.arrived - self.fetch_seconds


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, address):
        print(f"A scripted server failed: {sys.exception()!r}")  # one line, since tests break the gateway on purpose


class ScriptedServer:
    def __init__(self, name, gateway_url, delay=0.0, hung=False, calls_back=True, serial=False):
        self.name, self.gateway_url = name, gateway_url
        self.delay, self.hung, self.calls_back = delay, hung, calls_back
        self.api_key, self.secret = f"key-of-{name}", f"secret-of-{name}"
        self.jobs, self.asked, self.port = {}, [], 0
        self._closing = threading.Event()
        self._queue = ThreadPoolExecutor(1) if serial else None  # a lock would not keep the order of arrival
        self.come_up()

    def come_up(self):
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                server._handle(self)

            def log_message(self, *arguments):
                pass

        self._listener = _Listener(("127.0.0.1", self.port), Handler)
        self.port = self._listener.server_port
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()
        return time.time()

    def go_down(self):
        self._listener.shutdown()
        self._listener.socket.close()
        return time.time()

    def close(self):
        self._closing.set()
        self.go_down()

    def table(self):
        return registration(self.name, self.port, self.api_key, self.secret)

    def call_back(self, id, annotations, key=None):
        query = f"apikey={key or self.api_key}&communicationId={id}"
        body = annotations if isinstance(annotations, bytes) else json.dumps(annotations).encode()
        return json.loads(post(f"{self.gateway_url}/api/saveAnnotations/JSON?{query}", body))

    def _handle(self, handler):
        call = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        arrived, job, parameters = time.time(), None, call["parameters"]
        if call["method"] == "getAnnotations":
            ids, source = (
                [each["document_id"] for each in parameters["documents"]],
                parameters["documents"][0]["source"],
            )
            job = self.jobs[parameters["communication_id"]] = Job(parameters["communication_id"], source, ids, arrived)
            self.asked.append(job.id)
        if self.hung:
            self._closing.wait(120)
            return
        reply = {"status": 200, "success": call["becalm_key"] == self.secret, "key": self.api_key}
        body = json.dumps(reply | {"data": {"state": "Running", "version": "1"}}).encode()
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        if not (job and self.calls_back):
            return
        if self._queue:
            self._queue.submit(self._work, job).result()
        else:
            self._work(job)

    def _work(self, job):
        began = time.time()
        documents = self._fetch(job)
        job.fetch_seconds = time.time() - began
        for id, title, abstract in documents:
            job.size += len(title.encode()) + len(abstract.encode())
            job.annotations += [
                {
                    "document_id": id,
                    "section": section,
                    "init": word.start(),
                    "end": word.end(),
                    "annotated_text": word[0],
                }
                for section, text in (("T", title), ("A", abstract))
                for word in LONG_WORD.finditer(text)
            ]
        time.sleep(self.delay)
        job.answered = time.time()
        job.reply = self.call_back(job.id, job.annotations)

    def _fetch(self, job):
        if job.source == "PATENT SERVER":
            body = post(f"{self.gateway_url}/patentserver/tsv", json.dumps({"patents": job.documents}).encode())
            return [line.split("\t") for line in body.decode().splitlines()]
        if job.source == "ABSTRACT SERVER":
            body = post(f"{self.gateway_url}/abstractserver/json/", json.dumps({"abstracts": job.documents}).encode())
            return [(each["externalId"], each["title"], each["text"]) for each in json.loads(body)]
        body = post(
            f"{self.gateway_url}/entrez/eutils/efetch.fcgi?db=pubmed&retmode=xml&id={','.join(job.documents)},", None
        )
        tags = ("PMID", "ArticleTitle", "AbstractText")
        return [[article.findtext(f".//{tag}") for tag in tags] for article in ElementTree.fromstring(body)]


def registration(name, port, api_key, secret):
    identity = {"team": f"Team {name}", "name": name, "url": f"http://127.0.0.1:{port}/becalm"}
    about = {"institution": "Test bench", "administrator": "Desk", "email": "desk@example.org", "language": "Python"}
    software = {"version": "1", "types": ["CHEMICAL"], "formats": ["JSON"]}
    return identity | about | software | {"api_key": api_key, "secret": secret}


def challenge_for(servers, *, deadline=2, **window):
    window.setdefault("canaries", 0)  # so that every request names documents of the corpora
    return {
        "slug": "trial",
        "name": "Trial",
        "deadline": deadline,
        "heartbeat": 1,
        "corpora": SAMPLE_CORPORA,
        "windows": [{"slug": "load", "corpora": [each["slug"] for each in SAMPLE_CORPORA], "seed": 7} | window],
        "servers": [server.table() for server in servers],
    }
