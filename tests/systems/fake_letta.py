"""Letta's API. Blocks and archives are attached to agents, and outlive them."""

import json
from datetime import UTC, datetime
from uuid import uuid4

from tests.systems.kit import FakeService, route

MISSING = 404, {"detail": "Not found"}
_KINDS = "agent", "block", "archive", "passage", "message", "conv"


class FakeLetta(FakeService):
    def __init__(self):
        super().__init__()
        self.tables = {kind: {} for kind in _KINDS}
        self.attached = set()  # (agent, block or archive)
        self.most, self.lists_an_archives_agents, self.deletes_blocks = 5, True, True

    def dump(self):
        return self.tables

    def add(self, kind, **fields):
        now = datetime.now(UTC).isoformat()
        row = {"id": f"{kind}-{uuid4()}", "created_at": now, **fields}
        self.tables[kind][row["id"]] = row
        return row

    def rows(self, kind, **where):
        rows = self.tables[kind].values()
        return [row for row in rows if all(row.get(key) == value for key, value in where.items())]

    def _of(self, agent, kind):
        return [row for row in self.rows(kind) if (agent, row["id"]) in self.attached]

    def _page(self, request, rows):
        rows = rows[::-1] if request.query.get("order") == "desc" else rows
        ids = [row["id"] for row in rows]
        start = ids.index(request.query["after"]) + 1 if "after" in request.query else 0
        return rows[start : start + min(int(request.query.get("limit", 50)), self.most)]

    def _agents(self, request, rows):
        """Tags come only when they are asked for."""
        hidden = {} if "include" in request.query else {"tags": []}
        return [row | hidden for row in self._page(request, rows)]

    def _delete(self, kind, id_):
        self.attached = {pair for pair in self.attached if id_ not in pair}
        return {} if self.tables[kind].pop(id_, None) else MISSING

    def _passages(self, agent):
        archives = self._of(agent, "archive")
        return [row for one in archives for row in self.rows("passage", archive_id=one["id"])]

    @route("POST", "/v1/agents/")
    def create_agent(self, request):
        return self.add("agent", name="Assistant", **request.body)

    @route("GET", "/v1/agents/")
    def agents(self, request):
        tag = request.query.get("tags")
        return self._agents(request, [a for a in self.rows("agent") if not tag or tag in a["tags"]])

    @route("GET", "/v1/(agent|block|conv)(?:s|ersations)/([^/]+)")
    def one(self, request, kind, id_):
        return self.tables[kind].get(id_, MISSING)

    @route("DELETE", "/v1/agents/([^/]+)")
    def delete_agent(self, request, agent):
        for kind in ("message", "conv"):
            for row in self.rows(kind, agent_id=agent):
                self._delete(kind, row["id"])
        return self._delete("agent", agent)

    @route("GET", "/v1/(block|archive)s/([^/]+)/agents")
    def sharing(self, request, kind, id_):
        if id_ not in self.tables[kind] or (
            kind == "archive" and not self.lists_an_archives_agents
        ):
            return MISSING
        agents = [agent for agent in self.rows("agent") if (agent["id"], id_) in self.attached]
        return self._agents(request, agents)

    @route("POST", "/v1/blocks/")
    def create_block(self, request):
        return self.add("block", **request.body)

    @route("PATCH", "/v1/blocks/([^/]+)")
    def update_block(self, request, block):
        self.tables["block"][block] |= request.body
        return self.tables["block"][block]

    @route("DELETE", "/v1/blocks/([^/]+)")
    def delete_block(self, request, block):
        return self._delete("block", block) if self.deletes_blocks else {}

    @route("GET", "/v1/agents/([^/]+)/core-memory/blocks")
    def blocks(self, request, agent):
        return self._page(request, self._of(agent, "block"))

    @route("GET", "/v1/agents/([^/]+)/core-memory/blocks/([^/]+)")
    def labelled(self, request, agent, label):
        return next((row for row in self._of(agent, "block") if row["label"] == label), MISSING)

    @route("PATCH", "/v1/agents/([^/]+)/core-memory/blocks/([^/]+)")
    def update_labelled(self, request, agent, label):
        return self.update_block(request, self.labelled(request, agent, label)["id"])

    @route("PATCH", "/v1/agents/([^/]+)/core-memory/blocks/attach/([^/]+)")
    def attach(self, request, agent, block):
        if self.labelled(request, agent, self.tables["block"][block]["label"]) is not MISSING:
            return 400, {"detail": "The agent has a block with this label"}
        self.attached.add((agent, block))
        return self.tables["agent"][agent]

    @route("GET", "/v1/archives/")
    def archives(self, request):
        return self._page(request, self._of(request.query["agent_id"], "archive"))

    @route("DELETE", "/v1/archives/([^/]+)")
    def delete_archive(self, request, archive):
        for row in self.rows("passage", archive_id=archive):
            self._delete("passage", row["id"])
        return self._delete("archive", archive)

    @route("POST", "/v1/agents/([^/]+)/archival-memory")
    def create_passage(self, request, agent):
        [archive] = self._of(agent, "archive") or [self.add("archive", name="Archive")]
        self.attached.add((agent, archive["id"]))
        return [self.add("passage", archive_id=archive["id"], **request.body)]

    @route("GET", "/v1/agents/([^/]+)/archival-memory")
    def passages(self, request, agent):
        return self._page(request, self._passages(agent))

    @route("GET", "/v1/agents/([^/]+)/archival-memory/search")
    def search(self, request, agent):
        hits = [
            {"id": p["id"], "content": p["text"], "timestamp": "", "tags": p.get("tags", [])}
            for p in self._passages(agent)
        ]
        return {"count": len(hits), "results": hits}

    @route("DELETE", "/v1/agents/([^/]+)/archival-memory/([^/]+)")
    def delete_passage(self, request, agent, passage):
        return self._delete("passage", passage)

    @route("GET", "/v1/conversations/")
    def conversations(self, request):
        return self._page(request, self.rows("conv", agent_id=request.query["agent_id"]))

    @route("GET", "/v1/(?:agents|conversations)/([^/]+)/messages")
    def messages(self, request, talk):
        return self._page(request, self.rows("message", talk=talk))

    @route("POST", "/v1/(?:agents|conversations)/([^/]+)/messages")
    def send(self, request, talk):
        """The agent copies what it hears into its `human` block, with a tool on the server."""
        agent = self.tables["conv"][talk]["agent_id"] if talk in self.tables["conv"] else talk
        for message in request.body.get("messages") or [{"content": request.body["input"]}]:
            text = message.get("content") or json.dumps(message["tool_returns"])
            fields = {"message_type": "user_message", "content": text, "otid": message.get("otid")}
            self.add("message", agent_id=agent, talk=talk, **fields)
            if (human := self.labelled(request, agent, "human")) is not MISSING:
                human["value"] += f"\n{text}"
        return {"messages": [], "stop_reason": {"stop_reason": "end_turn"}, "usage": {}}
