import asyncio
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager

import pytest

from memoryadmin_sdk import govern
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.contract import Rig
from memoryadmin_sdk.contract.desk import HOLD
from memoryadmin_sdk.record_commands import rewrite
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import approve_last, contract_by_command, erase

needs("chromadb", "mem0")

import chromadb

from tests.systems.mem0_servers import ChromaServer

ANN = {"user_id": "ann"}
CORRECTION = {"address": '["ann"]', "record_id": "a", "content": "Tea", "edit": "Green tea"}


def embed(text):
    return [float(len(text)), 0.5]


class ByLength(chromadb.EmbeddingFunction):
    def __init__(self):
        pass

    def __call__(self, input):
        return [embed(text) for text in input]

    @staticmethod
    def name():
        return "by_length"

    def get_config(self):
        return {}

    @staticmethod
    def build_from_config(config):
        return ByLength()


def new_collection(client, **options):
    return client.create_collection(f"n{uuid.uuid4().hex}", **options)


def contents(collection):
    found = collection.get(include=["documents", "metadatas", "embeddings"])
    rows = zip(found["documents"], found["metadatas"], found["embeddings"].tolist(), strict=True)
    return dict(zip(found["ids"], rows, strict=True))


@pytest.fixture(scope="module")
def chroma():
    with ChromaServer() as server:
        yield server


@pytest.fixture
def bare():
    return new_collection(chromadb.EphemeralClient(), embedding_function=ByLength())


@pytest.fixture
def notes(bare, trial):
    return govern(bare, name="notes", connection=trial.connection)


@pytest.fixture
def served(chroma):
    """A collection with one record, and the settings that connect to it."""
    collection = new_collection(chromadb.HttpClient("127.0.0.1", int(chroma.port)))
    collection.add("a", [1, 2], ANN, "Tea")
    return collection, {"url": f"http://127.0.0.1:{chroma.port}", "collection": collection.name}


@each_case
def test_a_governed_collection_keeps_the_contract(case, bare, monkeypatch):
    monkeypatch.setattr("memoryadmin_sdk.adapters.points.PAGE", 20)

    def saver(collection):
        return lambda user, text: collection.add(uuid.uuid4().hex, None, {"user_id": user}, text)

    @contextmanager
    def outage():
        real, bare._model.id = bare.id, uuid.uuid4()  # as when the collection has been deleted
        yield
        bare._model.id = real

    @contextmanager
    def rig(connection):
        notes = govern(bare, name="notes", connection=connection)
        yield Rig(
            save=saver(notes),
            seed=saver(bare),
            recall=lambda user: notes.query(query_texts="Tea", where={"user_id": user}),
            dump=bare.get,
            outage=outage,
        )

    keeps_contract(case, rig)


def test_a_connected_collection_keeps_the_contract_and_leaves_other_records(served, capsys):
    collection, settings = served
    assert contract_by_command("chroma", settings, capsys, patience=0) > 12
    assert contents(collection) == {"a": ("Tea", ANN, [1, 2])}


def test_a_connection_refuses_a_text_that_it_cannot_embed(served):
    collection, settings = served
    adapter = connect("chroma", settings, name="notes")
    with closing(adapter), pytest.raises(ValueError, match="no embedding model"):
        rewrite(adapter, CORRECTION)
    assert contents(collection) == {"a": ("Tea", ANN, [1, 2])}


def test_connecting_does_not_load_chromas_client(served):
    program = f"""
import sys
from memoryadmin_sdk.connecting import connect
assert connect("chroma", {served[1]}, name="notes").addresses() == {{'["ann"]'}}
assert "chromadb" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"collection": "nope"}, "404.*nope"), ({"subject_key": "user"}, "No record has the key")],
)
def test_a_wrong_setting_is_named(change, said, served):
    with pytest.raises(ValueError, match=said):
        connect("chroma", served[1] | change, name="notes")


def test_a_wrong_key_leaves_an_erasure_unproven(notes, trial):
    notes.add("a", None, {"customer": "ann"}, "Tea")
    result = erase(trial, "ann")
    assert (result["found"], result["partial"]) == (0, True)
    assert "“user_id”. Check the store's `subject_key`" in result["checked"]


def test_an_async_collection(served, chroma, trial):
    async def application():
        client = await chromadb.AsyncHttpClient("127.0.0.1", int(chroma.port))
        bare = await client.get_collection(served[0].name)
        notes = govern(bare, name="notes", embed=embed, connection=trial.connection)
        await notes.add("b", [3, 4], ANN, HOLD)
        assert (await notes.query([1, 1]))["ids"] == [["a"]]
        await asyncio.to_thread(approve_last, trial)
        await asyncio.to_thread(trial.order, "rewrite", **CORRECTION)

    asyncio.run(application())
    assert contents(served[0]) == {"a": ("Green tea", ANN, [9, 0.5]), "b": (HOLD, ANN, [3, 4])}


@pytest.mark.parametrize("vectors", [None, [[1, 2], [3, 4]]])
@pytest.mark.parametrize("method", ["add", "upsert", "update"])
def test_one_record_is_held_and_approval_gives_it_its_vector(method, vectors, notes, bare, trial):
    if method == "update":
        bare.add(["a", "b"], None, [ANN, ANN], ["Old", "Old"])
    getattr(notes, method)(["a", "b"], vectors, [ANN, ANN], documents=["Tea", HOLD])
    assert "Tea" in str(contents(bare))
    assert HOLD not in str(contents(bare))
    approve_last(trial)
    tea, held = vectors or map(embed, ["Tea", HOLD])
    assert contents(bare) == {"a": ("Tea", ANN, tea), "b": (HOLD, ANN, held)}


def test_a_write_that_changes_no_text_is_not_proposed(notes, bare, trial):
    bare.add("a", None, ANN, "Tea")
    notes.add("a", None, ANN, HOLD)
    notes.update("missing", None, ANN, HOLD)
    notes.update("a", metadatas={"pinned": True})
    assert not trial.desk.questions
    assert contents(bare) == {"a": ("Tea", ANN | {"pinned": True}, [3, 0.5])}


def test_a_correction_is_embedded_by_the_collection(notes, bare, trial):
    notes.add("a", None, ANN | {"tags": ["drinks"]}, "Tea")
    trial.order("rewrite", **CORRECTION)
    assert contents(bare) == {"a": ("Green tea", ANN | {"tags": ["drinks"]}, [9, 0.5])}


@pytest.mark.parametrize("options", [{}, {"embedding_function": ByLength()}])
def test_a_correction_is_not_embedded_by_another_model_than_the_agents(options, trial):
    bare = new_collection(chromadb.EphemeralClient(), **options)
    govern(bare, name="notes", connection=trial.connection).add("a", [-1, 2], ANN, "Tea")
    assert "pass `embed=`" in trial.try_once("rewrite", **CORRECTION)["error"]
    assert contents(bare) == {"a": ("Tea", ANN, [-1, 2])}


@pytest.mark.parametrize(
    "read",
    [
        lambda c: c.query(query_texts=["Tea", "Bees"], include=["documents", "embeddings"]),
        lambda c: c.get(include=["documents", "embeddings"]),
        lambda c: c.peek(),
    ],
)
def test_each_read_is_a_use_and_leaves_out_a_restricted_person(read, notes, bare, trial):
    bare.add(["a", "b"], None, [ANN, {"user_id": "bob"}], ["Mint", "Honey"])
    trial.desk.restricted = {"version": "1", "people": [mark_of("", "", "ann")]}
    trial.order("restrict")
    answer = str(read(notes))
    assert ("Mint" in answer, "'a'" in answer, "4." in answer, "Honey" in answer) == (0, 0, 0, 1)
    assert ["Honey" in str(span) and "Mint" not in str(span) for span in trial.spans()] == [True]


def test_a_delete_by_a_filter_names_each_record(notes, bare, trial):
    bare.add(["a", "b", "c"], None, [ANN] * 3, ["Tea", "Mint", "Figs"])
    notes.delete(where=ANN, limit=1)
    notes.delete(where=ANN)
    assert (len(trial.spans()), contents(bare)) == (3, {})


def test_an_erasure_finds_a_numeric_id_and_clears_the_database(tmp_path, trial):
    bare = new_collection(chromadb.PersistentClient(tmp_path / "chroma"))
    for id_, user in enumerate([42, "42", ["42"], 421]):
        bare.add(str(id_), [1, 1], {"user_id": user}, "Honey" if user == 421 else "Lives in Qzxjv")
    govern(bare, name="notes", connection=trial.connection)
    result = erase(trial, "42")
    assert (result["found"], result["partial"]) == (3, True)
    assert bare.get(where_document={"$contains": "Honey"})["ids"] == bare.get()["ids"] == ["3"]
    kept = (tmp_path / "chroma" / "chroma.sqlite3").read_bytes()
    assert not [piece for piece in (b"Qzxjv", b"zxj") if piece in kept]


def test_an_erasure_finds_a_long_number(notes, bare, trial):
    user = 1234567890123456789
    owners = [{"user_id": each} for each in (user, [user], user + 1)]
    bare.add(["a", "b", "c"], None, owners, ["Tea", "Mint", "Bees"])
    assert erase(trial, str(user))["found"] == 2
    assert list(contents(bare)) == ["c"]


@pytest.mark.parametrize("method", ["update", "upsert"])
def test_an_approval_keeps_later_changes_to_the_metadata(method, notes, bare, trial):
    bare.add("a", None, ANN | {"seen": "all", "draft": True}, "Tea")
    getattr(notes, method)("a", metadatas={"draft": None, "topic": "tea"}, documents=HOLD)
    notes.update("a", metadatas={"seen": "me", "pinned": True})
    approve_last(trial)
    both = ANN | {"seen": "me", "pinned": True, "topic": "tea"}
    assert contents(bare) == {"a": (HOLD, both, embed(HOLD))}


def test_the_manuals_example(passes_the_four_checks):
    passes_the_four_checks("chroma.md")
