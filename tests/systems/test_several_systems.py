"""One person, four memory systems, and a different id in each."""

from tests.systems.kit import needs

needs("mem0", "agents")

from agents import SQLiteSession
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.sqlite import SqliteStore

from memoryadmin_sdk import govern
from tests.cast import database_text
from tests.privacy.asking import results
from tests.systems.scenes import done, erased_by_request
from tests.systems.scripted_mem0 import files_with, release, scripted_memory

IDS = "customer-7", "ann@example.com", "7f3a", "ann"
BYSTANDER = "customer-70", "joann@example.com", "7f3a0", "anna"


def test_one_request_erases_all_four_down_to_the_bytes(connection, api, worker, tmp_path):
    (disk := tmp_path / "stores").mkdir()
    with (
        SqliteStore.from_conn_string(str(disk / "store.db")) as bare_store,
        SqliteSaver.from_conn_string(str(disk / "threads.db")) as bare_saver,
    ):
        ours = {"connection": connection}
        store = govern(bare_store, name="langgraph", subject=lambda space: space[1], **ours)
        builder = StateGraph(MessagesState).add_node("agent", lambda state: {})
        graph = builder.add_edge(START, "agent").compile(govern(bare_saver, name="threads", **ours))
        mem0 = govern(bare_mem0 := scripted_memory(disk / "mem0"), name="mem0", **ours)
        files = govern(disk / "files", name="files", subject=lambda folder: folder.parts[0], **ours)
        for (customer, email, visitor, login), word in ((IDS, "Quillwort"), (BYSTANDER, "Marram")):
            text = f"I grow {word} on my balcony."
            store.put(("memories", customer), "plants", {"content": text})
            thread = {"configurable": {"thread_id": f"t-{customer}", "user_id": customer}}
            graph.invoke({"messages": [("user", text)]}, thread)
            mem0.add(text, user_id=email)
            session = SQLiteSession(f"s-{visitor}", disk / "sessions.db")
            session = govern(session, name="chats", subject=visitor, **ours)
            done(session.add_items([{"role": "user", "content": text}]))
            (files / login).mkdir()
            (files / login / "plants.md").write_text(text)
        connection.attend()
        for alias in IDS[1:]:
            api.post("aliases", {"subject": IDS[0], "alias": alias})
        places = {"store.db", "threads.db", "mem0", "sessions.db", "files"}
        assert places_with("Quillwort", disk) == places

        request = erased_by_request(IDS[2], api, worker, connection)

        assert request["state"] == "completed"
        stores = "langgraph", "threads", "mem0", "chats", "files"
        assert results(request) == dict.fromkeys(stores, "verified")
        assert len(request["receipt"]["places"]) == len(stores)
        assert files_with("Quillwort", tmp_path) == []  # the SDK's spool is there too
        assert "quillwort" not in database_text()
        assert places_with("Marram", disk) == places
        assert "Marram" in str(mem0.get_all(filters={"user_id": BYSTANDER[1]}))
        release(bare_mem0)


def places_with(text, disk):
    return {path.relative_to(disk).parts[0].removesuffix("-wal") for path in files_with(text, disk)}
