"""An XML-RPC annotation server to build on. It needs only Python 3.9: python3 starter_server.py

Put your classifiers in `classify` and `methods`. Each setting below can also come from the environment.
"""

import os
import re
from socketserver import ThreadingMixIn
from typing import Any
from xmlrpc.server import SimpleXMLRPCRequestHandler, SimpleXMLRPCServer

HOST = os.environ.get("NER_HOST", "127.0.0.1")
PORT = os.environ.get("NER_PORT", "8100")
METHODS = {"MI:0018": "two.hybrid", "MI:0019": "co-?immunoprecipitat", "MI:0096": "pull.?down"}


def classify(text: Any) -> dict[str, Any]:
    """Classify the article (ACT). The text starts with pubmed:PMID. The confidence is above 0 and at most 1."""
    return {"interaction": [{"has_interaction": bool(re.search("interact|bind", text, re.I)), "confidence": 0.6}]}


def methods(text: Any) -> dict[str, Any]:
    """Find the interaction methods (IMT). Return at most 250, with no accession or rank twice."""
    found = enumerate((accession for accession, cue in METHODS.items() if re.search(cue, text, re.I)), 1)
    return {"normalizations": [{"accession": each, "confidence": 1 / rank, "rank": rank} for rank, each in found]}


class Handler(SimpleXMLRPCRequestHandler):
    rpc_paths = ()  # any


class Server(ThreadingMixIn, SimpleXMLRPCServer):
    request_queue_size = 512  # requests can come in bursts


if __name__ == "__main__":
    with Server((HOST, int(PORT)), Handler) as server:
        server.register_function(classify, "Medline.getAnnotation")
        server.register_function(methods, "Fulltext.getAnnotation")
        print(f"Listening on {HOST} port {server.server_address[1]}", flush=True)
        server.serve_forever()
