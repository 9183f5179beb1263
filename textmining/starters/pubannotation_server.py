"""A PubAnnotation server to build on. It needs only Python 3.9: python3 starter_server.py

Put your recogniser in `annotate`. Each setting below can also come from the environment.
"""

import json
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HOST = os.environ.get("NER_HOST", "127.0.0.1")
PORT = os.environ.get("NER_PORT", "8100")
TYPES = os.environ.get("NER_TYPES", "CHEMICAL,DISEASE,GENE").split(",")
TERMS = {"CHEMICAL": "aspirin|ibuprofen|β-carotene", "DISEASE": "asthma|headache", "GENE": "TNF|BRCA1"}


def annotate(text: str) -> list[tuple[int, int, str]]:
    """Return each mention's start, end and type. Offsets count characters of `text`, and the end is exclusive."""
    wanted = TERMS.keys() & TYPES
    return [(*match.span(), type) for type in wanted for match in re.finditer(rf"\b({TERMS[type]})\b", text, re.I)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.answer(json.loads(sent) if "json" in self.headers["Content-Type"] else dict(parse_qsl(sent)))

    def answer(self, document: dict[str, str]) -> None:
        found = annotate(document.get("text", ""))
        denotations = [{"span": {"begin": begin, "end": end}, "obj": type} for begin, end, type in found]
        body = json.dumps({**document, "denotations": denotations}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 512  # requests can come in bursts


if __name__ == "__main__":
    with Server((HOST, int(PORT)), Handler) as server:
        print(f"Listening on {HOST} port {server.server_port}", flush=True)
        server.serve_forever()
