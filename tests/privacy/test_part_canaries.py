"""Plants marked lines in a team's file on a real server, and looks for them in the bytes."""

import json
import re

import pytest

from tests.privacy.test_canaries import SUBJECT, shop  # noqa: F401
from tests.privacy.test_parts_of_a_person import Team
from tests.running import eventually
from tests.spans import Run

ROUNDS = 14  # enough for the memory to get a baseline


def plant(shop, team, n):  # noqa: F811
    def line():
        return f'- Has a "{shop.canary()}" named Zoë'

    team.appends(SUBJECT, line())
    team.appends("bob", f"- Desk {n} is free")
    if n % 5:
        return
    team.appends(SUBJECT, line())
    team.writes("cem", *team.lines()[:-1], said="Drop the last line")
    for verdict in ("approve", "reject", "claim"):
        promotion = team.appends(SUBJECT, line(), outside=True).promotion
        shop.call("POST", f"promotions/{promotion}/{verdict}")
    team.appends("bob", f"- Room {n} is booked", outside=True)
    shop.settles()

    text = team.bare.read_text()
    run = Run("bob", says="What do the notes say?", thread=f"t{n}", days_ago=0)
    run.chats(("system", f"Notes:\n{text}"), answer=text.splitlines()[0])
    run.calls("send", {"body": json.dumps({"notes": text})}, text)
    shop.export(run.spans)
    shop.settles()
    shop.call("POST", "suite-cases", {"suite": "s", "name": f"n{n}", "trace": run.trace_id.hex()})
    run = Run("bob", says=text, thread=f"t{n}", days_ago=0)  # its case is named after the message
    shop.export(run.spans)
    shop.settles()
    shop.call("POST", "suite-cases", {"suite": f"s{n}", "trace": run.trace_id.hex()})


@pytest.mark.slow
def test_no_line_of_theirs_outlives_the_erasure(shop):  # noqa: F811
    rule = {"name": "Outside", "verdict": "hold", "signals": ["untrusted_tool"]}
    shop.call("PUT", "policy", {"rules": [rule], "untrusted_tools": ["read_file"]})
    team = Team(shop.agent.connection, shop.agent.directory / "team")
    for n in range(ROUNDS):
        plant(shop, team, n)
    [memory] = shop.call("GET", "memories")["results"]
    part = shop.call("GET", f"memories/{memory['id']}")["parts"][0]
    shop.call(
        "POST", "repairs", {"action": "quarantine", "memory": memory["id"], "part": part["id"]}
    )
    shop.settles()
    before = shop.everything()
    assert {word for word in shop.planted if word not in before} == set()

    route = "privacy-requests"
    route += "/" + shop.call("POST", route, {"type": "deletion", "subject": SUBJECT})["id"]
    eventually(lambda: shop.call("GET", route)["state"] == "deciding")
    shop.call("POST", f"{route}/settle", {"do": "erase_parts", "memories": [memory["id"]]})
    eventually(lambda: shop.call("GET", route)["state"] == "completed")

    after = shop.everything()
    assert not ("canary" in after or SUBJECT in after), re.findall(
        rf".{{0,200}}(?:canary|{SUBJECT}).{{0,20}}", after
    )[:5]
    for promotion in shop.call("GET", "promotions?state=pending")["results"]:
        shop.call("POST", f"promotions/{promotion['id']}/approve")
    shop.settles()
    others = [f"- Desk {n} is free" for n in range(ROUNDS)]
    others += [f"- Room {n} is booked" for n in range(0, ROUNDS, 5)]
    assert sorted(team.lines()) == sorted(others)
    parts = shop.call("GET", f"memories/{memory['id']}")["parts"]
    assert {part["author"] for part in parts} == {"bob"}
