"""A test client for the editor's API."""

from tests.curation.factories import user
from tests.support.people import client_of


class Api:
    """One person's calls to one workspace."""

    def __init__(self, workspace, email="ann@example.org"):
        self.client, self.root = client_of(user(email)), f"/api/v1/curation/workspaces/{workspace.pk}/"

    def get(self, path, **query):
        return self.client.get(self.root + path, query)

    def post(self, path, **body):
        return self.client.post(self.root + path, body, content_type="application/json")

    def document(self, number=1):
        return self.get(f"documents/{number}/").json()

    def change(self, number=1, **body):
        return self.post(f"documents/{number}/changes/", **{"revision": self.document(number)["revision"]} | body)

    def finished(self, reply):
        assert reply.status_code in (200, 201), reply.text
        while (operation := reply.json())["state"].endswith("ing"):
            reply = self.post(f"operations/{operation['id']}/advance/")
        return operation

    def count(self, kind, term, **more):
        return self.finished(self.post("operations/", kind=kind, term=term, **more))

    def run(self, operation, way="apply"):
        return self.finished(self.post(f"operations/{operation['id']}/{way}/"))
