"""A BeCalm annotation server to build on. It needs only Python 3.9: python3 starter_server.py

Put your recogniser in `annotate`. Each setting below can also come from the environment. Keep the keys private.
"""

import hmac
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen
from xml.etree import ElementTree

GATEWAY = os.environ.get("NER_GATEWAY", "http://127.0.0.1:8001")
API_KEY = os.environ.get("NER_API_KEY", "")
SECRETS = os.environ.get("NER_SECRETS", "").split(",")  # list both while you rotate keys
HOST = os.environ.get("NER_HOST", "127.0.0.1")
PORT = os.environ.get("NER_PORT", "8100")
TERMS = {
    "CHEMICAL": "aspirin|ibuprofen|β-carotene",
    "DISEASE": "asthma|headache",
    "GENE": "TNF|BRCA1",
    "PROTEIN": "TNF|insulin",
    "ORGANISM": "human|mice",
    "TISSUE_AND_ORGAN": "lung|liver",
}


def annotate(text: str, types: list[str]) -> list[tuple[int, int, str]]:
    """Return each mention's start, end and type. Offsets count characters of `text`, and the end is exclusive."""
    patterns = {type: rf"\b({terms})\b" for type, terms in TERMS.items() if type in types}
    return [(*match.span(), type) for type in patterns for match in re.finditer(patterns[type], text, re.I)]


def post(path: str, body: str, content_type: str = "application/json") -> bytes:
    with urlopen(Request(GATEWAY + path, body.encode(), {"Content-Type": content_type}), timeout=60) as reply:
        return reply.read()


def fetch(source: str, ids: list[str]) -> list[tuple[str, ...]]:
    """Return each document's id, title and abstract. Fetch every time: caching is forbidden."""
    if source == "PUBMED":
        form = urlencode({"db": "pubmed", "retmode": "xml", "id": ",".join(ids)})
        xml = ElementTree.fromstring(post("/entrez/eutils/efetch.fcgi", form, "application/x-www-form-urlencoded"))
        return [
            tuple(each.findtext(f".//{tag}", "") for tag in ("PMID", "ArticleTitle", "AbstractText")) for each in xml
        ]
    kind, field = ("patent", "abstractText") if source == "PATENT SERVER" else ("abstract", "text")
    records = json.loads(post(f"/{kind}server/json", json.dumps({f"{kind}s": ids})))
    return [(each["externalId"], each["title"], each[field]) for each in records]


def respond(request: dict) -> None:
    documents, found = request["documents"], []
    try:
        for id, title, abstract in fetch(documents[0]["source"], [each["document_id"] for each in documents]):
            for section, text in (("T", title), ("A", abstract)):
                for init, end, type in annotate(text, request["types"]):
                    place = {"document_id": id, "section": section, "init": init, "end": end}
                    found.append(place | {"annotated_text": text[init:end], "type": type, "score": 1.0})
        query = urlencode({"apikey": API_KEY, "communicationId": request["communication_id"]})
        post(f"/api/saveAnnotations/JSON?{query}", json.dumps(found))
    except OSError as error:
        print(f"Request {request['communication_id']}:", error.read() if isinstance(error, HTTPError) else error)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(min(int(self.headers["Content-Length"]), 2**20)))
        reply: dict = {"status": 200, "success": True, "key": API_KEY}
        if not any(hmac.compare_digest(str(call.get("becalm_key")).encode(), each.encode()) for each in SECRETS):
            reply = {"status": 401, "success": False, "message": "Wrong becalm_key."}
        elif call["method"] == "getState":
            reply["data"] = {"state": "Running", "version": "starter", "max_analyzable_documents": 1000}
        else:  # getAnnotations is acknowledged at once, and answered by the callback
            threading.Thread(target=respond, args=[call["parameters"]]).start()
        body = json.dumps(reply).encode()
        self.send_response(reply["status"])
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 256  # requests come in bursts
    server = ThreadingHTTPServer((HOST, int(PORT)), Handler)
    print(f"Listening on {HOST} port {PORT}, and calling back to {GATEWAY}.", flush=True)
    server.serve_forever()
