import random

import pytest
from django.db import transaction

from tests.spans import Run


def ledger_of(api):
    memories = [api.get(f"memories/{memory['id']}") for memory in api.list("memories")]
    return {
        "memories": sorted(memories, key=lambda memory: memory["id"]),
        "subjects": sorted((row["tenant"], row["subject"]) for row in api.list("subjects")),
        "stores": sorted(row["name"] for row in api.list("stores")),
        "traces": sorted(api.list("traces"), key=lambda trace: trace["trace_id"]),
    }


def story():
    acme = {"memoryadmin.tenant": "acme"}
    wrapped = Run("cy", days_ago=2).calls("manage_memory", {"content": "Runs"}, "created memory r")
    runs = [
        Run("ann", says="I live in Porto", days_ago=5).writes("home", "Lives in Porto"),
        Run("bob", days_ago=4).writes("home", "Lives in Oslo").writes("", "Has no id"),
        Run("ann", days_ago=3).recalls("home", "Lives in Porto").writes("home", "Lives in Faro"),
        Run("bob", days_ago=2).recalls("home", "Lives in Bergen").deletes("home"),
        Run(None, days_ago=2, attributes=acme).writes("home", "Works at Acme", {"user.id": "ann"}),
        Run(None, days_ago=1).writes("home", "Nobody's"),
        wrapped.writes("r", "Runs", parent=wrapped.spans[1]),
    ]
    return [span for run in runs for span in run.spans]


@pytest.mark.parametrize("seed", range(12))
def test_any_order_repetition_and_batching_gives_the_same_ledger(exporter, api, worker, seed):
    spans, chance = story(), random.Random(seed)
    with transaction.atomic():
        exporter.export(*spans)
        worker.sweeps()
        expected = ledger_of(api)
        transaction.set_rollback(True)

    jumbled = spans + chance.sample(spans, 5)
    chance.shuffle(jumbled)
    while jumbled:
        size = chance.randint(1, 4)
        exporter.export(*jumbled[:size])
        del jumbled[:size]
        worker.sweeps()

    assert len(expected["memories"]) == 6
    assert ledger_of(api) == expected
