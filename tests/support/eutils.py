"""A stand-in for NCBI's efetch, on loopback, that keeps its own record of the calls."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

DOCTYPE = '<?xml version="1.0" ?>\n<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD PubMedArticle//EN" "pubmed.dtd">\n'


def record(pmid, abstract):
    abstract = f"<Abstract><AbstractText>{abstract}</AbstractText></Abstract>" if abstract else ""
    article = f"<Article><ArticleTitle>Aspirin in trial {pmid}</ArticleTitle>{abstract}</Article>"
    return f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID>{article}</MedlineCitation></PubmedArticle>"


class Eutils:
    def __init__(self):
        self.calls, self.missing, self.without_abstract, self.abstract = [], set(), set(), "On β-carotene."
        self.scripted = []  # each (status, body) answers one call
        self.open = threading.Event()  # while it is cleared, calls wait
        self.open.set()
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                fields = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                stand_in.calls.append(fields | {"path": self.path, "at": time.monotonic()})
                stand_in.open.wait(120)
                status, body = stand_in.scripted.pop(0) if stand_in.scripted else (200, stand_in.records(fields))
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None  # a test may kill the caller
        self.url = f"http://127.0.0.1:{self._server.server_port}/entrez/eutils"

    def records(self, fields):
        found = sorted(set(fields["id"].split(",")) - self.missing)
        records = (record(pmid, "" if pmid in self.without_abstract else self.abstract) for pmid in found)
        return f"{DOCTYPE}<PubmedArticleSet>{''.join(records)}</PubmedArticleSet>"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()
