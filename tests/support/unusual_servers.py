"""An annotation server that makes one of the mistakes that teams make. It shares no code with the product."""

import json
import re
import urllib.request

from tests.support.fleet import ScriptedServer, post

TERMS = re.compile("aspirin|asthma|TNF", re.IGNORECASE)
_OFFSETS = {
    "bytes": lambda before, title: len(before.encode()),
    "utf16": lambda before, title: len(before.encode("utf-16-le")) // 2,
    "from-title": lambda before, title: len(before) + len(title),
}


class UnusualServer(ScriptedServer):
    def __init__(self, quirk, gateway_url):
        self.quirk, self._texts, self._results = quirk, {}, {}
        super().__init__(quirk, gateway_url, calls_back=quirk != "never-fetches")

    def _work(self, job):
        if self.quirk == "first-only":
            job.documents = job.documents[:1]
        if self.quirk == "wrong-provider":
            job.source = "ABSTRACT SERVER"
        key = tuple(job.documents)
        if self.quirk != "caches-texts" or key not in self._texts:
            self._texts[key] = self._fetch(job)
        if self.quirk != "caches-results" or key not in self._results:
            self._results[key] = [each for text in self._texts[key] for each in self._tag(*text)]
        if self.quirk != "never-calls-back":
            self._send(job, json.dumps(self._results[key]).encode())

    def _tag(self, id, title, abstract):
        offset = _OFFSETS.get(self.quirk, lambda before, title: len(before))
        for section, text, earlier in (("T", title, ""), ("A", abstract, title)):
            for word in () if self.quirk == "finds-nothing" else TERMS.finditer(text):
                init = offset(text[: word.start()], earlier)
                end = init + len(word[0]) - (self.quirk == "inclusive")
                yield {"document_id": id, "section": section, "init": init, "end": end, "annotated_text": word[0]}

    def _send(self, job, body):
        path = "/saveAnnotations" if self.quirk == "wrong-path" else "/api/saveAnnotations/JSON"
        key = "not-the-key" if self.quirk == "wrong-key" else self.api_key
        url = f"{self.gateway_url}{path}?apikey={key}&communicationId={job.id}"
        method = "PUT" if self.quirk == "wrong-method" else "POST"
        post(urllib.request.Request(url, method=method), body[:-5] if self.quirk == "cut-off" else body)
