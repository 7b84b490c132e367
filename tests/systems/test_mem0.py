import sqlite3
from contextlib import closing, contextmanager

import pytest

from memoryadmin_sdk import govern
from memoryadmin_sdk.contract import Rig
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import done

needs("mem0")

from mem0 import AsyncMemory, Memory  # noqa: E402

from tests.systems.scripted_mem0 import naming_entities, release, scripted_memory  # noqa: E402


def dump(memory):
    """Every point and every row, read without the adapter."""
    client, db = memory.vector_store.client, memory.db.connection
    names = [collection.name for collection in client.get_collections().collections]
    points = [point.payload for name in names for point in client.scroll(name, limit=9999)[0]]
    return str([points, *db.iterdump()])


def recalled(memory, user):
    found = done(memory.search("anything", filters={"user_id": user}, top_k=100))
    return sorted(hit["memory"] for hit in found["results"])


@pytest.mark.parametrize("kind", [Memory, AsyncMemory])
@each_case
def test_it_keeps_the_contract(case, kind, tmp_path, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.adapters.mem0.vectors.PAGE", 3)

    @contextmanager
    def rig(connection):
        real = scripted_memory(tmp_path, kind=kind)
        memory = govern(real, name="notes", connection=connection)
        with naming_entities():
            yield Rig(
                save=lambda user, text: done(memory.add(f"{text} X{text}", user_id=user)),
                seed=lambda user, text: done(real.add(f"{text} X{text}", user_id=user)),
                recall=lambda user: recalled(memory, user),
                dump=lambda: dump(real),
            )
        release(real)

    keeps_contract(case, rig)
