"""Mem0's hosted platform, and a Qdrant server for the library, each on loopback."""

import uuid
from datetime import UTC, datetime

from tests.systems.kit import FakeService, route

IDS = ("user_id", "agent_id", "app_id", "run_id")
MISSING = 404, {"error": "Memory not found!"}


class FakePlatform(FakeService):
    """Extraction and bulk deletes are queued, and happen `lag` requests later.

    Mem0's docs disagree on whether a listing requires the ids that its filter leaves out to be
    null. With `scopes_nulls`, it does.
    """

    most, lag, scopes_nulls = 5, 2, False

    def __init__(self):
        super().__init__()
        self.memories, self.entities, self._queue = {}, {}, []

    def put(self, text, metadata=None, **fields):
        for name in IDS:
            if fields.get(name):
                self.entities.setdefault((name.removesuffix("_id"), fields[name]), {})
        now = datetime.now(UTC).isoformat()
        memory = {"id": str(uuid.uuid4()), "memory": text, "metadata": metadata, "created_at": now}
        self.memories[memory["id"]] = memory = memory | fields
        return memory

    def texts(self, user):
        return [m["memory"] for m in self.memories.values() if m.get("user_id") == user]

    def settle(self):
        while self._queue:
            self._queue.pop(0)[1]()

    def _answer(self, request):
        while self._queue and self._queue[0][0] <= len(self.requests):
            self._queue.pop(0)[1]()
        if request.headers.get("Authorization") != "Token key":
            return 401, {"detail": "Invalid API key"}, {}
        status, body, headers = super()._answer(request)
        return 404 if status == 501 else status, body, headers

    def _later(self, work):
        self._queue.append((len(self.requests) + self.lag, work))
        return {"status": "PENDING", "event_id": str(uuid.uuid4())}

    def _matching(self, filters):
        def meets(memory, name, wanted):
            if name in ("AND", "OR"):
                parts = (all(meets(memory, *pair) for pair in part.items()) for part in wanted)
                return all(parts) if name == "AND" else any(parts)
            return memory.get(name) is not None and wanted in ("*", memory[name])

        return [m for m in self.memories.values() if meets(m, "AND", [filters])]

    def _listed(self, filters):
        if not self.scopes_nulls:
            return self._matching(filters)
        listed = {
            memory["id"]: memory
            for branch in filters.get("OR", [filters])
            for memory in self._matching(branch)
            if all(repr(name) in repr(branch) for name in IDS if memory.get(name))
        }
        return list(listed.values())

    def _visible(self, body):
        return [
            memory
            for memory in self._listed(body["filters"])
            if body.get("show_expired") or memory.get("expiration_date", "9") > "2020"
            if body.get("include_merged") or memory.get("lifecycle_state") != "merged"
            if not (body.get("latest_only") and memory.get("replaced_by") in self.memories)
        ]

    def _page(self, request, rows):
        number = int(request.query.get("page", 1))
        size = min(int(request.query.get("page_size", 100)), self.most)
        later = f"{self.url}{request.path}?page={number + 1}&page_size={size}"
        return {
            "count": len(rows),
            "next": later if number * size < len(rows) else None,
            "results": rows[(number - 1) * size : number * size],
        }

    def _drop(self, filters):
        for memory in self._matching(filters):
            del self.memories[memory["id"]]

    @route("GET", "/v1/ping/")
    def ping(self, request):
        return {"org_id": "org", "project_id": "project", "user_email": "dev@example.com"}

    @route("POST", "/v3/memories/add/")
    def add(self, request):
        body = request.body.get("filters", {}) | request.body
        fields = {
            name: body[name] for name in (*IDS, "expiration_date", "metadata") if name in body
        }
        said = [message for message in body["messages"] if message["role"] != "system"]
        if not fields.keys() & IDS:
            return 400, {"detail": "An entity id is required"}
        if body.get("infer") is False:
            made = [self.put(message["content"], **fields) for message in said]
            results = [{"id": m["id"], "data": {"memory": m["memory"]}} for m in made]
            return {"status": "SUCCEEDED", "results": results}

        def extract():
            for message in said:  # a fact is the user's or the agent's, never both
                is_agents = message["role"] == "assistant" and "agent_id" in fields
                other = "user_id" if is_agents or "user_id" not in fields else "agent_id"
                self.put(message["content"], **fields | {other: None})

        return self._later(extract)

    @route("POST", "/v3/memories/")
    def get_all(self, request):
        return self._page(request, [_with_session(m) for m in self._visible(request.body)])

    @route("POST", "/v3/memories/search/")
    def search(self, request):
        found = [memory | {"score": 0.5} for memory in self._visible(request.body)]
        fields = request.body.get("fields")
        return {"results": [{name: m[name] for name in fields or m} for m in found]}

    @route("GET", "/v1/memories/([^/]+)/")
    def get(self, request, memory_id):
        return _with_session(self.memories[memory_id]) if memory_id in self.memories else MISSING

    @route("GET", "/v1/memories/([^/]+)/history/")
    def history(self, request, memory_id):
        memory = self.memories[memory_id]
        return [{"new_memory": memory["memory"], "user_id": memory.get("user_id"), "event": "ADD"}]

    @route("PUT", "/v1/memories/([^/]+)/")
    def update(self, request, memory_id):
        if memory_id in self.memories:
            self._edit(request.body | {"memory_id": memory_id})
        return self.get(request, memory_id)

    @route("PUT", "/v1/batch/")
    def batch_update(self, request):
        for edit in request.body["memories"]:
            self._edit(edit)
        return {"message": "Updated"}

    def _edit(self, edit):
        memory = self.memories[edit["memory_id"]]
        memory["memory"] = edit.get("text", memory["memory"])
        memory |= {name: edit[name] for name in ("metadata", "expiration_date") if name in edit}

    @route("DELETE", "/v1/memories/([^/]+)/")
    def delete(self, request, memory_id):
        if not self.memories.pop(memory_id, None):
            return MISSING
        if request.query.get("delete_linked") == "true":
            for older in self._matching({"replaced_by": memory_id}):
                self.delete(request, older["id"])
        return {"message": "Deleted"}

    @route("DELETE", "/v1/batch/")
    def batch_delete(self, request):
        for memory in request.body["memories"]:
            self.delete(request, memory["memory_id"])
        return {"message": "Deleted"}

    @route("DELETE", "/v1/memories/")
    def delete_all(self, request):
        return self._later(lambda: self._drop(request.query))

    @route("GET", "/v1/entities/")
    def users(self, request):
        return self._page(request, [{"type": kind, "name": name} for kind, name in self.entities])

    @route("GET", "/v2/entities/user/([^/]+)/profile/")
    def profile(self, request, name):
        if ("user", name) not in self.entities:
            return 404, {"detail": "No such user"}
        return {"entity_id": name, "status": "succeeded", "profile": self.entities["user", name]}

    @route("DELETE", "/v2/entities/([^/]+)/([^/]+)/")
    def delete_entity(self, request, kind, name):
        def delete():
            self._drop({f"{kind}_id": name})
            self.entities.pop((kind, name), None)

        return self._later(delete) if (kind, name) in self.entities else (404, {})


def _with_session(memory):
    return {"session_id" if name == "run_id" else name: value for name, value in memory.items()}


class FakeQdrant(FakeService):
    """Serves the collections of an embedded Qdrant, with the calls that `connect` makes."""

    def __init__(self, client):
        from qdrant_client import models

        super().__init__()
        self._client, self._models = client, models

    def _answer(self, request):
        try:
            status, result, headers = super()._answer(request)
        except ValueError as error:  # there is no such collection
            return 404, {"status": {"error": str(error)}}, {}
        return status, {"result": result, "status": "ok", "time": 0}, headers

    @route("GET", "/collections/([^/]+)/exists")
    def exists(self, request, name):
        return {"exists": self._client.collection_exists(name)}

    @route("POST", "/collections/([^/]+)/points/scroll")
    def scroll(self, request, name):
        asked = self._models.ScrollRequest(**request.body)
        rows, offset = self._client.scroll(
            name, asked.filter, asked.limit, offset=asked.offset, with_vectors=asked.with_vector
        )
        return {"points": [row.model_dump(mode="json") for row in rows], "next_page_offset": offset}

    @route("POST", "/collections/([^/]+)/points")
    def retrieve(self, request, name):
        body = request.body
        rows = self._client.retrieve(name, body["ids"], with_vectors=body["with_vector"])
        return [row.model_dump(mode="json") for row in rows]

    @route("PUT", "/collections/([^/]+)/points")
    def upsert(self, request, name):
        points = self._models.PointsList(**request.body).points
        return self._client.upsert(name, points).model_dump(mode="json")

    @route("POST", "/collections/([^/]+)/points/payload")
    def set_payload(self, request, name):
        return self._client.set_payload(name, **request.body).model_dump(mode="json")

    @route("POST", "/collections/([^/]+)/points/delete")
    def delete(self, request, name):
        return self._client.delete(name, request.body["points"]).model_dump(mode="json")
