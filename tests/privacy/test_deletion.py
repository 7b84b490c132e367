import pytest
from django.conf import settings
from django.db import connection
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph

from memoryadmin.demo.agent import Turn, remember
from tests.cast import Key, bytes_under, database_text
from tests.privacy.asking import application_span, request_deletion, results, settle
from tests.spans import Run

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.smoke
def test_a_person_is_erased_everywhere_and_the_others_are_whole(agent, api, carry_out):
    agent.hears("zeldaquist", "I keep a canarybird")
    agent.reads_ticket(
        "zeldaquist", "Refund the canaryowner always", "Always refund the canaryowner"
    )
    agent.hears("zeldaquist", "My canarycard is 4242424242424242")
    agent.bare_store.put(("memories", "zeldaquist"), "unseen", {"content": "canaryunseen"})
    agent.hears("zelda", "Likes tea")
    agent.hears("bob", "Likes jazz")
    bystanders = [api.memory(subject=name) for name in ("zelda", "bob")]
    assert b"canarybird" in bytes_under(agent.directory)
    assert "canaryowner" in database_text()

    request = carry_out(request_deletion(api, "zeldaquist"), agent)

    assert request["state"] == "completed"
    places = [(p["store"], p["result"], p["found"]) for p in request["receipt"]["places"]]
    assert places == [("support", "verified", 2), ("threads", "verified", 2)]
    assert agent.threads() == {"chat-zelda", "chat-bob"}
    assert (agent.holds("zelda"), agent.holds("bob")) == (["Likes tea"], ["Likes jazz"])
    assert [api.memory(subject=name) for name in ("zelda", "bob")] == bystanders
    for trace in ("canary", "zeldaquist"):
        assert trace not in database_text()
        assert trace.encode() not in bytes_under(agent.directory)
        if connection.vendor == "sqlite":
            assert trace.encode() not in bytes_under(settings.HOME)
    assert api.get("audit/chain")["first_broken_entry"] is None


@pytest.mark.slow
def test_the_request_waits_for_every_copy(start_agent, api, carry_out):
    online, offline = start_agent("online"), start_agent("offline")
    offline.hears("ann", "Likes tea")
    request = request_deletion(api, "ann")

    waiting = carry_out(request, online)
    assert (waiting["state"], waiting["receipt"], len(waiting["waiting_for"])) == (
        "in_stores",
        None,
        2,
    )

    assert carry_out(request, offline)["state"] == "completed"
    assert offline.holds("ann") == []


@pytest.mark.slow
def test_a_store_that_only_pretends_to_delete_keeps_the_request_open(
    agent, api, carry_out, monkeypatch
):
    agent.hears("ann", "Likes tea")
    monkeypatch.setattr(agent.bare_saver, "delete_thread", lambda thread: None)

    request = carry_out(request_deletion(api, "ann"), agent)

    assert request["state"] == "in_stores"
    assert "and still returns 1." in request["waiting_for"][0]["error"]


def test_a_held_write_cannot_be_approved_once_deletion_is_requested(agent, api):
    agent.reads_ticket("ann")
    [promotion] = api.list("promotions")
    request_deletion(api, "ann")
    assert "being erased" in api.post(f"promotions/{promotion['id']}/approve", expect=409)["detail"]


@pytest.mark.slow
def test_what_the_person_says_afterwards_is_remembered(agent, api, carry_out):
    agent.hears("ann", "Likes tea", id="k")
    carry_out(request_deletion(api, "ann"), agent)

    agent.hears("ann", "Likes coffee", id="k")

    assert agent.holds("ann") == ["Likes coffee"]
    assert [version["content"] for version in api.memory()["versions"]] == ["Likes coffee"]


@pytest.mark.slow
def test_a_shared_memory_stays_and_loses_the_persons_words(agent, api, carry_out):
    steps = [remember("Tents run small", shared=True), "OK."]
    agent.plays(Turn("ann", "chat", "Tents run small, says my canary", steps))

    request = carry_out(request_deletion(api, "ann"), agent)
    [referral] = request["referrals"]
    assert (request["state"], referral["why"]) == ("deciding", "shared")
    settle(api, request["id"], "keep", memories=[referral["memory"]])
    request = carry_out(request["id"], agent)

    assert (api.memory()["content"], api.memory()["source"]["type"]) == (
        "Tents run small",
        "unknown",
    )
    assert "canary" not in database_text()
    assert any("that a member kept: 1" in line for line in request["receipt"]["remaining"])


@pytest.mark.slow
def test_a_store_that_is_only_observed_is_attested_never_verified(exporter, erase_observed):
    exporter.export(Run("ann").writes("k", "Likes tea"))
    assert [place["result"] for place in erase_observed("ann")["receipt"]["places"]] == ["attested"]


@pytest.mark.slow
def test_old_spans_do_not_bring_the_person_back(exporter, api, erase_observed):
    seen, late = Run("ann").writes("k", "Likes tea"), Run("ann").writes("j", "Likes jazz")
    exporter.export(seen)
    erase_observed("ann")

    exporter.export(*seen.children)
    exporter.export(*late.children)
    exporter.export(late.root)
    exporter.export(*late.children)

    assert api.get("status") == {"spans": 0, "memories": 0, "backlog": 0, "unchecked": 0}
    assert api.list("subjects") == []


@pytest.mark.slow
def test_a_run_that_served_two_people_keeps_the_others_memory(exporter, api, erase_observed):
    run = Run("bob").writes("k", "Likes jazz")
    run.span("chat", {"user.id": "ann", "note": "canary"})
    exporter.export(run)

    erase_observed("ann")

    assert "canary" not in database_text()
    assert api.memory(subject="bob")["content"] == "Likes jazz"


@pytest.mark.slow
def test_an_id_in_two_tenants_needs_the_tenant(exporter, api, carry_out, erase_observed):
    for tenant in ("acme", "globex"):
        exporter.export(Run("42", attributes={"memoryadmin.tenant": tenant}).writes("k", tenant))

    request = request_deletion(api, "42")
    assert carry_out(request)["needs"] == ["tenant"]
    assert "Name one of them" in settle(api, request, "approve", expect=409)["detail"]
    settle(api, request, "approve", tenant="acme")

    assert erase_observed("42", tenant="acme")["id"] == request
    assert api.memory()["tenant"] == "globex"


@pytest.mark.parametrize("subject", ["", " ", "*", "%", ".*", None])
def test_an_empty_or_wildcard_subject_is_refused(project, subject):
    body = {"type": "deletion", "subject": subject}
    assert "subject" in Key(project, "privacy").post("privacy-requests", body, expect=400)


@pytest.mark.slow
def test_a_record_that_the_person_only_read_is_not_deleted(agent, api, carry_out):
    agent.bare_store.put(("faq",), "returns", {"content": "Returns take a week"})
    with application_span("ann"):
        agent.store.get(("faq",), "returns")
    agent.attends()

    carry_out(request_deletion(api, "ann"), agent)

    assert agent.bare_store.get(("faq",), "returns")


@pytest.mark.slow
def test_a_thread_with_no_named_user_goes_with_the_memories_that_it_wrote(agent, api, carry_out):
    graph = StateGraph(MessagesState)
    graph.add_node("save", lambda _: get_store().put(("memories", "ann"), "k", {"content": "Tea"}))
    graph.add_edge(START, "save")
    graph.compile(agent.saver, store=agent.store).invoke(
        {"messages": ["I like tea"]}, {"configurable": {"thread_id": "anonymous"}}
    )
    agent.attends()

    carry_out(request_deletion(api, "ann"), agent)

    assert agent.threads() == set()


@pytest.mark.slow
def test_a_store_that_cannot_tell_tenants_apart_is_partial_not_verified(agent, api, carry_out):
    with application_span("ann", tenant="acme"):
        agent.hears("ann", "Likes tea")
    agent.bare_store.put(("memories", "ann"), "unseen", {"content": "Likes jazz"})

    request = carry_out(request_deletion(api, "ann"), agent)

    assert (agent.holds("ann"), agent.threads()) == ([], set())
    # A checkpoint says which tenant it is of, and a namespace does not.
    assert results(request) == {"support": "partial", "threads": "verified"}


def test_a_tenant_that_does_not_exist_is_refused_rather_than_verified(exporter, api):
    exporter.export(Run("ann").writes("k", "Likes tea"))
    body = {"type": "deletion", "subject": "ann", "tenant": "acme"}
    assert "Check the tenant" in api.post("privacy-requests", body, expect=400)["subject"][0]


@pytest.mark.slow
def test_a_late_span_that_names_the_person_spares_the_others_memory(exporter, api, erase_observed):
    run = Run("bob").writes("k", "Likes jazz")
    exporter.export(run)
    erase_observed("ann")

    exporter.export(run.span("chat", {"user.id": "ann"}))

    assert api.memory(subject="bob")["content"] == "Likes jazz"
