"""A BioC annotation service to build on. It needs only Python 3.9: python3 starter_server.py

Put your recogniser in `annotate`. Each setting below can also come from the environment.
"""

import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

HOST = os.environ.get("NER_HOST", "127.0.0.1")
PORT = os.environ.get("NER_PORT", "8100")
TYPES = os.environ.get("NER_TYPES", "CHEMICAL").split(",")
# For each category, the term to return and what in a text stands for it.
TERMS = {
    "CHEMICAL": {"Aspirin": "aspirin", "Ibuprofen": "ibuprofen", "beta Carotene": "β-carotene"},
    "DISEASE": {"Asthma": "asthma", "Headache": "headache"},
    "GENE": {"TNF": r"\bTNF\b", "BRCA1": "BRCA1"},
    "ACTION_TERM": {"secretion": "secret|releas", "expression": "express"},
}


def annotate(text: str, category: str) -> list[str]:
    """Return the terms that a passage is about. They need no location, and need not be its own words."""
    return [term for term, pattern in TERMS.get(category, {}).items() if re.search(pattern, text, re.I)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        collection = ElementTree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        for passage in collection.iter("passage"):
            for category in TYPES:
                for term in annotate(passage.findtext("text", ""), category):
                    annotation = ElementTree.SubElement(passage, "annotation")
                    ElementTree.SubElement(annotation, "infon", key="type").text = category
                    ElementTree.SubElement(annotation, "text").text = term
        body = ElementTree.tostring(collection, encoding="utf-8")
        self.send_response(200)
        self.send_header("Content-Type", "application/xml")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 512  # requests can come in bursts


if __name__ == "__main__":
    with Server((HOST, int(PORT)), Handler) as server:
        print(f"Listening on {HOST} port {server.server_port}", flush=True)
        server.serve_forever()
