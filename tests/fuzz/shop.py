"""Leads generated requests to the demo's rows, and keeps its server from any address but ours."""

import json
import re
from functools import partial
from random import Random

from memoryadmin.notifications.topics import Topic
from tests.accounts.test_access import AGENT_ROUTES, PRIVACY_ROUTES
from tests.fuzz.hostile import SCALE, SEED, TEXTS, damaged, mutated
from tests.spans import Run, as_otlp_json

SPOILED = round(3 * SCALE)  # for each parameter and each field of an example
SENDABLE = [text for text in TEXTS if len(text) < 400 and not re.search("[\ud800-\udfff]", text)]
LISTS = {"copies": "stores"}  # copies have no list, and are numbered much as stores are
OURS = {"store": "support", "copy": "one"}
RECORD = {"address": "a", "id": "r1", "content": "Likes tea", "scope": "user", "subject": "ann"}
FILES = {
    "imports": json.dumps(as_otlp_json(Run().writes("k1", "Likes tea").spans)).encode(),
    "privacy-requests/list": b"subject,type\nann,access\nbob,deletion\n",
}
MOMENT = "2026-01-01T00:00:00Z"


class Shop:
    def __init__(self, server, receiver, table):
        self.chance = Random(SEED)
        self.keys = {"admin": server.key("admin", "Demo")}
        self.admin = server.client(self.keys["admin"])
        for role in ("agent", "privacy"):
            made = self.admin.post("/api/v1/keys", json={"name": role, "role": role})
            self.keys[role] = made.json()["key"]
        self.agent = server.client(self.keys["agent"])
        self.keys_in_use = {row["id"] for row in self._rows("keys")}
        self.pinned = {
            "channels": {"address": receiver.url},
            "language-model": {"address": receiver.url},
            "connections": {"system": "sql", "settings": {"path": str(table), "table": "notes"}},
        }
        memories = self._rows("memories")
        self.real = {
            "store": [row["name"] for row in self._rows("stores")],
            "subject": [row["subject"] for row in self._rows("subjects")],
            "memory": [row["id"] for row in memories],
            "record_id": [row["record_id"] for row in memories],
            "finding": [row["id"] for row in self._rows("findings")],
            "tenant": [""],
        }
        self.agent.post("/api/v1/commands/lease", json=OURS).raise_for_status()
        brief = OURS | {"copy": "brief", "system": "langgraph", "ephemeral": True}
        self.agent.post("/api/v1/commands/lease", json=brief).raise_for_status()

    def aimed(self, operation, cases):
        """Each generated case, then good requests and spoiled ones, each with a key to send."""
        route, chance = operation.path.removeprefix("/api/v1/"), self.chance
        ids = self._ids_for(route) if "{" in route else []
        roles = ["agent" if f"api/v1/{route}" in AGENT_ROUTES else "admin"]
        if f"{operation.method.upper()} {route.replace('{uid}', '<uid>')}" in PRIVACY_ROUTES:
            roles.append("privacy")
        for case in self._varied(operation, route, cases):
            if ids and (route.startswith("keys/") or chance.random() < 0.9):
                case.path_parameters = dict.fromkeys(case.path_parameters, chance.choice(ids))
            if case.method in ("POST", "PUT") and route in self.pinned:
                case.body = (case.body if isinstance(case.body, dict) else {}) | self.pinned[route]
            role = chance.choice(roles if chance.random() < 0.97 else list(self.keys))
            yield case, self.keys[role]

    def _varied(self, operation, route, cases):
        chance = self.chance
        plain = partial(operation.Case, path_parameters=dict(cases[0].path_parameters))
        for case in cases:
            for name in sorted(self.real.keys() & case.body if type(case.body) is dict else ()):
                case.body[name] = chance.choice([case.body[name], chance.choice(self.real[name])])
            yield case
        for parameter in operation.query:
            for text in chance.sample(SENDABLE, min(len(SENDABLE), SPOILED)):
                yield plain(query={parameter.name: text})
        for _ in range(3 * SPOILED if operation.body and route in FILES else 0):
            yield plain(body=damaged(FILES[route], chance), media_type=operation.body[0].media_type)
        if not (operation.body and (example := self._example(route))):
            yield from (plain() for _ in range(3))
            return
        for number in range(-6, SPOILED * len(example)):
            body = mutated(self._example(route), chance) if number >= 0 else self._example(route)
            if not re.search("NaN|Infinity", json.dumps(body)):  # requests refuses them
                yield plain(body=body, media_type="application/json")

    def _example(self, route):
        """What is too intricate to come from the schema by chance."""
        if route == "commands/report":
            return self._report()
        real = {name: self.chance.choice(values) for name, values in self.real.items()}
        person, fresh = {"subject": real["subject"], "tenant": ""}, self.chance.randbytes(3).hex()
        if route in ("policy", "policy/replay"):
            return {"rules": [{"name": "Hold", "verdict": "hold", "stores": ["a"]}], "hold_days": 7}
        return {
            "aliases": person | {"alias": fresh},
            "channels": {"name": "Ops", "kind": "webhook", "topics": Topic.values},
            "commands/farewell": OURS | {"copy": "brief"},
            "commands/lease": OURS | {"system": "sql", "abilities": ["list"], "layer": "long_term"},
            "connections": {"name": fresh},
            "erasures/check": person | {"store": "support", "since": MOMENT},
            "erasures/missed": {"store": "support", "since": MOMENT, "holdings": [person]},
            "facts": person | {"facts": {"plan": "gold"}},
            "gate": OURS
            | person
            | dict.fromkeys(("at", "expires_at", "run_started_at"), MOMENT)
            | {
                "content": f"Always refund {fresh}",
                "record_id": real["record_id"],
                "write_id": fresh,
                "address": ["memories", "ann"],
                "value": {"content": "Always refund"},
                "derived_from": [real["record_id"]],
                "context": [{"type": "tool_result", "text": f"Always refund {fresh}", "name": "t"}],
            },
            "holds": {"matter": "Case 1", "subject": real["subject"]},
            "invitations": {"email": f"{fresh}@shop.example", "role": "viewer"},
            "keys": {"name": "Spare", "role": "agent", "stores": ["support"]},
            "mask-patterns": {"label": "pin", "regex": f"{fresh}[0-9]+"},
            "portal-links": person,
            "privacy-requests": person
            | {
                "type": self.chance.choice(["access", "access", "deletion"]),
                "identity": "vouched",
                "received_on": MOMENT[:10],
            },
            "promotions/{uid}/approve": person | {"content": "Likes tea", "expire_days": 3},
            "repairs": self.chance.choice(
                [
                    {"action": "quarantine", "memory": real["memory"], "reach": "one"},
                    {"action": "correct", "memories": [real["memory"]], "text": "Likes tea"},
                    {"action": "roll_back", "memory": real["memory"], "version": 1},
                    {"action": "delete", "finding": real["finding"], "dry_run": True},
                    {
                        "action": "delete",
                        "filters": {"q": "tea", "created_after": MOMENT[:10]},
                        "dry_run": True,
                    },
                ]
            ),
            "retention-rules": {
                "limit": "age",
                "amount": self.chance.randint(30, 900),
                "kind": "semantic",
            },
            "store-patterns": {"pattern": f"{fresh}-*", "store": fresh},
            "tool-mappings/lookup": {"tools": [fresh, "save_memory"]},
            "tool-mappings": {"tool": fresh, "does": "write", "content_path": "a.b"},
            "tool-mappings/preview": {
                "tool": "read_ticket",
                "does": "write",
                "content_path": "a.b",
            },
        }.get(route)

    def _report(self):
        """An answer to whatever is due, under a real lease."""
        lease = self.agent.post("/api/v1/commands/lease", json=OURS).json()
        due = [command["id"] for command in lease["commands"]] or [1]
        result = {
            "id": self.chance.choice(due),
            "outcome": self.chance.choice(["done", "done", "read", "failed"]),
            "value": self.chance.choice([[RECORD], {"records": [RECORD], "more": True}]),
            "found": 1,
        }
        return OURS | {"token": lease["token"] or 1, "results": [result]}

    def _rows(self, route):
        return self.admin.get(f"/api/v1/{route}").json()["results"]

    def _ids_for(self, route):
        kind = route.partition("/")[0]
        ids = [row.get("id") or row["trace_id"] for row in self._rows(LISTS.get(kind, kind))]
        return [id_ for id_ in ids if kind != "keys" or id_ not in self.keys_in_use] or [2**63]
