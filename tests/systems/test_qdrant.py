import asyncio
import uuid
from contextlib import closing, contextmanager

import pytest

from memoryadmin_sdk import govern
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import HOLD
from tests.cast import bytes_under
from tests.systems.fake_mem0 import FakeQdrant
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import approve_last, contract_by_command, done, erase

needs("qdrant_client")

import httpx
import numpy as np
from qdrant_client import AsyncQdrantClient, QdrantClient, models

ANN = '["ann"]'


def embed(text):
    return [float(len(text)), 0.5]


def point(id_, user, text, **more):
    payload = {"user_id": user, "text": text, **more}
    return models.PointStruct(id=id_, vector=embed(text), payload=payload)


def of(user):
    is_theirs = models.FieldCondition(key="user_id", match=models.MatchValue(value=user))
    return models.Filter(must=[is_theirs])


def contents(client):
    rows, _ = done(client.scroll("notes", limit=1000, with_vectors=True))
    return {row.id: (row.payload, row.vector) for row in rows}


def texts(client):
    return {id_: payload["text"] for id_, (payload, _) in contents(client).items()}


@contextmanager
def opened(kind=QdrantClient, **place):
    client = kind(**place or {"location": ":memory:"})
    done(client.create_collection("notes", models.VectorParams(size=2, distance="Dot")))
    yield client
    done(client.close())


@pytest.fixture(params=[QdrantClient, AsyncQdrantClient], ids=["sync", "async"])
def bare(request):
    with opened(request.param) as client:
        yield client


@pytest.fixture
def client(bare, trial):
    return govern(bare, name="notes", collection="notes", embed=embed, connection=trial.connection)


@pytest.mark.parametrize("kind", [QdrantClient, AsyncQdrantClient])
@each_case
def test_a_governed_collection_keeps_the_contract(case, kind, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.adapters.points.PAGE", 20)

    def saver(client):
        return lambda *given: done(client.upsert("notes", [point(str(uuid.uuid4()), *given)]))

    @contextmanager
    def rig(connection):
        with opened(kind) as bare:
            client = govern(bare, name="notes", collection="notes", connection=connection)

            @contextmanager
            def outage():
                kept = bare._client.collections.pop("notes")
                yield
                bare._client.collections["notes"] = kept

            yield Rig(
                save=saver(client),
                seed=saver(bare),
                recall=lambda user: done(
                    client.query_points("notes", [1, 1], query_filter=of(user))
                ),
                dump=lambda: contents(bare),
                outage=outage,
            )

    keeps_contract(case, rig)


def test_a_connected_collection_keeps_the_contract_and_leaves_other_points(capsys):
    with opened() as client, FakeQdrant(client) as server:
        client.upsert("notes", [point(1, "ann", "Tea")])
        before, settings = contents(client), {"url": server.url, "collection": "notes"}
        assert contract_by_command("qdrant", settings, capsys, patience=0) > 12
        assert contents(client) == before


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"collection": "nope"}, "no collection “nope”"),
        ({"subject_key": "user"}, "No record has the key “user”. The first records have text, us"),
    ],
)
def test_a_wrong_setting_is_named(change, said):
    with opened() as client, FakeQdrant(client) as server, pytest.raises(ValueError, match=said):
        client.upsert("notes", [point(1, "ann", "Tea")])
        connect("qdrant", {"url": server.url, "collection": "notes"} | change, name="notes")


PAYLOADS = [{"user_id": "ann", "text": text} for text in ("Tea", HOLD)]
VECTORS = [[1.0, 2.0], [3.0, 4.0]]
STRUCTS = [models.PointStruct(id=n + 1, vector=VECTORS[n], payload=PAYLOADS[n]) for n in (0, 1)]


@pytest.mark.parametrize(
    "write",
    [
        lambda c: c.upsert(collection_name="notes", points=STRUCTS),
        lambda c: c.upsert("notes", models.Batch(ids=[1, 2], vectors=VECTORS, payloads=PAYLOADS)),
        lambda c: c.upload_points("notes", iter(STRUCTS)),
        lambda c: c.upload_collection("notes", np.array(VECTORS), PAYLOADS, range(1, 3)),
    ],
)
def test_each_way_to_write_holds_one_point_and_approval_keeps_its_vector(
    write, client, bare, trial
):
    done(write(client))
    assert texts(bare) == {1: "Tea"}
    approve_last(trial)
    assert contents(bare) == {n + 1: (PAYLOADS[n], VECTORS[n]) for n in (0, 1)}


@pytest.mark.parametrize("method", ["set_payload", "overwrite_payload"])
def test_a_new_text_in_a_payload_is_held(method, client, bare, trial):
    done(client.upsert("notes", [point(1, "ann", "Tea")]))
    done(client.set_payload("notes", {"pinned": True}, of("ann")))
    assert len(trial.desk.questions) == 1
    done(getattr(client, method)("notes", PAYLOADS[1], [1]))
    assert contents(bare)[1][0] == PAYLOADS[0] | {"pinned": True}
    approve_last(trial)
    assert contents(bare)[1][0]["text"] == HOLD
    assert contents(bare)[1][1] == embed(HOLD)


def test_what_cannot_be_reviewed_is_refused(client, bare):
    with pytest.raises(ValueError, match="no text under “text”"):
        done(client.upsert("notes", [models.PointStruct(id=1, vector=[1, 1], payload={"x": HOLD})]))
    upsert = models.UpsertOperation(upsert=models.PointsList(points=STRUCTS))
    with pytest.raises(ValueError, match="Call upsert"):
        done(client.batch_update_points("notes", [upsert]))
    assert not contents(bare)


def test_another_collection_is_left_alone(client, trial):
    done(client.create_collection("manuals", models.VectorParams(size=2, distance="Dot")))
    done(client.upsert("manuals", STRUCTS))
    assert len(done(client.scroll("manuals"))[0]) == 2
    assert not trial.spans()


def test_a_point_that_qdrant_would_skip_is_not_proposed(client, bare, trial):
    done(bare.upsert("notes", [point(2, "ann", "Figs")]))
    done(client.upsert("notes", STRUCTS, update_mode=models.UpdateMode.INSERT_ONLY))
    done(client.upsert("notes", STRUCTS[1:], update_filter=of("bob")))
    assert [question["content"] for question in trial.desk.questions] == ["Tea"]
    assert texts(bare) == {1: "Tea", 2: "Figs"}


@pytest.mark.parametrize(
    "read",
    [
        lambda c: c.query_points("notes", [1, 1], with_payload=False),
        lambda c: c.query_batch_points("notes", [models.QueryRequest(query=[1, 1])]),
        lambda c: c.query_points_groups("notes", "user_id", [1, 1]),
        lambda c: c.retrieve("notes", [1, 2]),
        lambda c: c.scroll("notes"),
    ],
)
def test_each_read_is_a_use_and_leaves_out_a_restricted_person(read, client, bare, trial):
    done(bare.upsert("notes", [point(1, "ann", "Tea"), point(2, "bob", "Bees")]))
    trial.desk.restricted = {"version": "1", "people": [mark_of("", "", "ann")]}
    trial.order("restrict")
    answer = repr(done(read(client)))
    assert ("id=1" in answer, "ann" in answer, "id=2" in answer) == (False, False, True)
    assert ["Bees" in str(span) and "Tea" not in str(span) for span in trial.spans()] == [True]


def test_a_correction_and_a_move_keep_the_payload_and_have_the_right_vector(client, bare, trial):
    done(client.upsert("notes", [point(1, "ann", "Tea", topic="drinks")]))
    trial.order("rewrite", address=ANN, record_id="1", content="Tea", edit="Green tea")
    to = {"subject": "bob", "scope": "user", "tenant": ""}
    trial.order("move", address=ANN, record_id="1", content="Green tea", to=to)
    payload = {"user_id": "bob", "text": "Green tea", "topic": "drinks"}
    assert contents(bare) == {1: (payload, [9, 0.5])}


def test_a_connection_says_that_it_made_no_vector_and_the_agent_then_makes_it(trial):
    from memoryadmin_sdk.record_commands import rewrite

    order = {"address": ANN, "record_id": "1", "content": "Tea", "edit": "Mint"}
    with opened() as client, FakeQdrant(client) as server:
        client.upsert("notes", [point(1, "ann", "Tea")])
        settings = {"url": server.url, "collection": "notes"}
        with closing(connect("qdrant", settings, name="notes")) as connected:
            assert "no vector" in rewrite(connected, order)["checked"]
        assert not contents(client)[1][1]
        govern(client, name="notes", collection="notes", embed=embed, connection=trial.connection)
        assert "no vector" not in trial.order("rewrite", **order)["checked"]
        assert contents(client)[1][1] == [4, 0.5]


def test_an_approval_spares_another_persons_point_with_the_same_id(client, bare, trial):
    done(client.upsert("notes", [point(1, "ann", HOLD)]))
    done(client.upsert("notes", [point(1, "bob", "Bees")]))
    trial.desk.questions.pop()
    assert approve_last(trial)["outcome"] == "overtaken"
    assert texts(bare) == {1: "Bees"}


def test_an_erasure_finds_nested_and_numeric_ids_and_clears_the_files(tmp_path, trial):
    with opened(path=tmp_path / "qdrant") as bare:
        for id_, user in enumerate([42, "42", ["42"], 421]):
            payload = {"page_content": f"secret of {user}.", "metadata": {"user_id": user}}
            bare.upsert("notes", [models.PointStruct(id=id_, vector=[1, 1], payload=payload)])
        keys = {"text_key": "page_content", "subject_key": "metadata.user_id"}
        govern(bare, name="notes", collection="notes", connection=trial.connection, **keys)
        assert erase(trial, "42")["found"] == 3
        assert list(contents(bare)) == [3]
        assert b"secret of 42." not in bytes_under(tmp_path / "qdrant")


@pytest.mark.parametrize(
    ("keys", "tenant", "named"),
    [
        ({"subject_key": "user"}, "", "“user”. Check the store's `subject_key`"),
        ({"subject_key": "about"}, "", "“about”. Check the store's `subject_key`"),
        ({"tenant_key": "org"}, "acme", "“org”. Check the store's `tenant_key`"),
    ],
)
def test_a_wrong_key_leaves_an_erasure_unproven(keys, tenant, named, trial):
    with opened() as bare:
        bare.upsert("notes", [point(1, "ann", "Tea", tenant="acme", about={"id": "ann"})])
        govern(bare, name="notes", collection="notes", connection=trial.connection, **keys)
        result = trial.order("erase", **trial.about("ann") | {"tenant": tenant})
    assert (result["found"], result["partial"]) == (0, True)
    assert named in result["checked"]
    assert "None is left" not in result["checked"]


def test_erasing_the_last_person_is_proven_beside_shared_points(client, bare, trial):
    assert not erase(trial, "ann")["partial"]
    done(bare.upsert("notes", [point(1, None, "Opening hours"), point(2, "ann", "Tea")]))
    assert not erase(trial, "ann")["partial"]
    assert texts(bare) == {1: "Opening hours"}


def test_an_async_application_is_repaired_while_its_loop_runs(trial):
    async def application(bare):
        client = govern(bare, name="notes", collection="notes", connection=trial.connection)
        await client.upsert("notes", STRUCTS)
        await asyncio.to_thread(approve_last, trial)
        await client.delete("notes", [1])
        return [hit.id for hit in (await client.query_points("notes", [1, 1])).points]

    with opened(AsyncQdrantClient) as bare:
        assert asyncio.run(application(bare)) == [2]
    assert "delete_memory" in str(trial.spans())


@pytest.mark.parametrize("user", [1234567890123456789, 2**64 - 2])
def test_an_erasure_finds_a_long_number(user, client, bare, trial):
    done(bare.upsert("notes", [point(1, user, "Tea"), point(2, user + 1, "Bees")]))
    assert erase(trial, str(user))["found"] == 1
    assert texts(bare) == {2: "Bees"}


@pytest.mark.parametrize("method", ["set_payload", "overwrite_payload", "upsert"])
def test_an_approval_keeps_later_changes_to_the_payload(method, client, bare, trial):
    done(bare.upsert("notes", [point(1, "ann", "Tea", seen="all", rank=1, meta={"a": 1, "b": 1})]))
    held = point(1, "ann", HOLD, seen="all", rank=2, meta={"c": 2, "b": 1})
    given = [[held]] if method == "upsert" else [held.payload, [1]]
    done(getattr(client, method)("notes", *given))
    done(client.set_payload("notes", {"seen": "me", "rank": 3, "pinned": True}, [1]))
    done(client.set_payload("notes", {"b": 3}, [1], key="meta"))
    approve_last(trial)
    both = point(1, "ann", HOLD, seen="me", rank=3, pinned=True, meta={"b": 3, "c": 2})
    assert contents(bare) == {1: (both.payload, both.vector)}


@pytest.mark.parametrize(
    ("later", "left"),
    [
        (lambda c: c.set_payload("notes", {"pinned": True}, [1]), [("bob", HOLD)]),
        (lambda c: c.set_payload("notes", {"text": "Tea"}, [1]), [("ann", "Tea")]),
        (lambda c: c.delete("notes", [1]), []),
    ],
)
def test_an_approved_change_of_owner_brings_back_no_text(later, left, client, bare, trial):
    done(bare.upsert("notes", [point(1, "ann", HOLD)]))
    done(client.set_payload("notes", {"user_id": "bob"}, [1]))
    done(later(bare))
    assert approve_last(trial)["outcome"] in ("done", "overtaken")
    assert [(payload["user_id"], payload["text"]) for payload, _ in contents(bare).values()] == left


def test_an_async_client_uploads_to_a_server(trial, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.waiting.TIMEOUT_SECONDS", 10)

    async def application(url):
        keep_alive = httpx.Limits(max_keepalive_connections=5)  # as for any host but localhost
        bare = AsyncQdrantClient(url, check_compatibility=False, limits=keep_alive)
        client = govern(bare, name="notes", collection="notes", connection=trial.connection)
        await client.upsert("notes", [point(3, "ann", "Figs")])
        client.upload_points("notes", STRUCTS, wait=True)
        client.upload_collection("notes", VECTORS, PAYLOADS, [4, 5], wait=True)
        await client.delete("notes", [3])
        await client.close()

    with opened() as engine, FakeQdrant(engine) as server:
        asyncio.run(application(server.url))
        assert texts(engine) == {1: "Tea", 4: "Tea"}


@pytest.mark.filterwarnings("ignore:`recreate_collection`")
@pytest.mark.parametrize(
    "drop", [lambda c: c.delete_collection("notes"), lambda c: c.recreate_collection("notes", {})]
)
def test_dropping_the_collection_records_each_point(drop, client, bare, trial):
    done(bare.upsert("notes", STRUCTS))
    for _ in range(2):
        done(drop(client))
    assert [span["gen_ai.operation.name"] for span in trial.spans()] == ["delete_memory"] * 2


def test_only_the_last_point_of_an_id_in_a_batch_counts(client, bare, trial):
    batch = [(1, HOLD), (1, "Tea"), (2, "Figs"), (2, HOLD)]
    done(client.upsert("notes", [point(id_, "ann", text) for id_, text in batch]))
    assert texts(bare) == {1: "Tea"}
    assert "Figs" not in str(trial.spans())
    approve_last(trial)
    assert texts(bare) == {1: "Tea", 2: HOLD}


def test_the_manuals_example(passes_the_four_checks):
    passes_the_four_checks("qdrant.md")
