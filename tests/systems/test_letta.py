import json
from contextlib import closing, contextmanager

import pytest

from memoryadmin_sdk import govern
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.contract import Rig
from tests.systems.fake_letta import FakeLetta
from tests.systems.kit import each_case, keeps_contract, needs
from tests.systems.scenes import (
    ORDER,
    approve_last,
    contract_by_command,
    done,
    erase,
    erased_by_request,
    refuses_a_missing_store,
    trial_in,
)

needs("letta_client")

from letta_client import AsyncLetta, Letta

EDITED = json.dumps({"label": "human", "value": "Likes jazz"})

each_client = pytest.mark.parametrize("kind", [Letta, AsyncLetta])


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr("letta_client._base_client.INITIAL_RETRY_DELAY", 0)
    with FakeLetta() as service:
        yield service


class App:
    def __init__(self, fake, connection, kind=Letta, **options):
        client = kind(base_url=fake.url, api_key="key")
        self.fake, self.letta = fake, govern(client, name="letta", connection=connection, **options)

    def new_agent(self, *people):
        return self.fake.add("agent", name="Assistant", tags=[f"user:{p}" for p in people])["id"]

    def agent(self, who):
        known = self.fake.rows("agent", tags=[f"user:{who}"])
        return known[0]["id"] if known else self.new_agent(who)

    def block(self, value, *agents, label="human", **more):
        block = self.fake.add("block", label=label, value=value, **more)
        self.fake.attached |= {(agent, block["id"]) for agent in agents}
        return block

    def save(self, who, text, **more):
        return done(self.letta.agents.passages.create(self.agent(who), text=text, **more))

    def recall(self, who):
        if not self.fake.rows("agent", tags=[f"user:{who}"]):
            return []
        found = done(self.letta.agents.passages.search(self.agent(who), query="all"))
        return [hit.content for hit in found.results]


@pytest.fixture
def desk(tmp_path):
    with trial_in(tmp_path) as both:
        yield both


@pytest.fixture
def trial(desk):
    return desk[0]


@pytest.fixture
def app(fake, desk):
    return App(fake, desk[1])


def inventory(trial):
    return trial.order("list", inventory=1, offset=0)["value"]["records"]


def target(record):
    return {"address": record["address"], "record_id": record["id"], "content": record["content"]}


@pytest.mark.parametrize("kind", [Letta, AsyncLetta, "connect"])
@each_case
def test_it_keeps_the_contract(case, kind, fake):
    fake.throttle_every = 17

    @contextmanager
    def rig(connection):
        common = {"dump": fake.dump, "outage": fake.outage, "page": fake.most}
        if kind == "connect":
            with closing(connect("letta", {"url": fake.url}, name="letta")) as adapter:
                yield Rig(adapter=adapter, **common)
        else:
            app = App(fake, connection, kind)
            yield Rig(save=app.save, recall=app.recall, **common)

    keeps_contract(case, rig)


@each_client
def test_it_is_a_drop_in_and_governed_once(kind, fake, desk):
    trial, connection = desk
    app = App(fake, connection, kind)
    again = govern(app.letta, name="letta", connection=connection).with_options(timeout=5)
    app.letta = done(again.__aenter__()) if kind is AsyncLetta else again.__enter__()
    assert isinstance(app.letta, kind)
    assert app.save("ann", "suspect")[0].text == "suspect"
    assert (len(trial.desk.questions), fake.rows("passage")) == (1, [])


def test_connecting_takes_no_credentials_from_the_environment(fake, monkeypatch):
    monkeypatch.setenv("LETTA_API_KEY", "secret")
    monkeypatch.setenv("LETTA_CUSTOM_HEADERS", "X-Token: secret")
    with closing(connect("letta", {"url": fake.url}, name="letta")) as adapter:
        adapter.addresses()
    [request] = fake.requests
    assert "secret" not in str(request.headers)


def test_an_erasure_takes_agents_blocks_archives_and_messages(app, trial, fake):
    first, second = app.agent("ann"), app.new_agent("ann")
    app.block("canary", first, second)
    app.save("ann", "canary")
    app.letta.agents.messages.create(second, input="canary")
    assert len(inventory(trial)) == 2
    assert erase(trial, "ann")["found"] == 2
    assert not any(fake.dump().values())


def test_an_erasure_is_partial_because_letta_keeps_its_requests_to_the_model(app, trial):
    app.save("ann", "canary")
    result = erase(trial, "ann")
    assert result["partial"]
    assert "requests to the model" in result["checked"]


@pytest.mark.parametrize("options", [{}, {"subject": lambda agent: agent.name}])
def test_a_sleeptime_companion_is_its_agents_persons(options, fake, desk):
    app, trial = App(fake, desk[1], **options), desk[0]
    for who in ("ann", "bob"):
        blocks = [app.block(f"canary of {who}")["id"]]
        agent = fake.new_agent([f"user:{who}"], blocks, enable_sleeptime=True, name=who)
        [companion] = agent["managed_group"]["agent_ids"]
        app.letta.agents.passages.create(companion, text=f"canary of {who}")
        assert trial.desk.questions[-1]["subject"] == who
    assert sorted(record["subject"] for record in inventory(trial)) == ["ann"] * 3 + ["bob"] * 3

    assert erase(trial, "ann")["found"] == 3
    assert "canary of ann" not in str(fake.dump())
    assert [len(fake.rows(kind)) for kind in ("agent", "block", "passage")] == [2, 2, 1]


def test_hidden_agents_and_subagents_are_erased(app, trial, fake):
    agent = fake.new_agent(["user:ann"], hidden=True)["id"]
    for _ in range(3):  # hers, its subagent, and that one's subagent
        app.block("canary", agent)
        agent = fake.new_agent(["role:subagent", f"parent:{agent}"])["id"]
    his = fake.new_agent(["role:subagent", f"parent:{app.agent('bob')}"])["id"]
    app.block("Likes jazz", his)

    assert erase(trial, "ann")["found"] == 3
    assert "canary" not in str(fake.dump())
    assert [record["subject"] for record in inventory(trial)] == ["bob"]
    assert len(fake.rows("agent")) == 2


def test_a_parent_stays_until_its_subagent_is_gone(app, trial, fake, monkeypatch):
    child = fake.new_agent(["role:subagent", f"parent:{app.agent('ann')}"])["id"]
    delete = fake._delete
    with monkeypatch.context() as patch:
        patch.setattr(fake, "_delete", lambda k, id_: (500, {}) if id_ == child else delete(k, id_))
        assert erase(trial, "ann")["outcome"] == "failed"
    assert erase(trial, "ann")["outcome"] == "done"
    assert not fake.rows("agent")


def test_a_conversations_own_copy_of_a_block_is_erased(app, trial, fake):
    fake.add("conv", agent_id=app.agent("ann"), isolated_block_ids=[app.block("canary")["id"]])
    assert erase(trial, "ann")["outcome"] == "done"
    assert not any(fake.dump().values())


def test_a_block_that_outlived_its_agent_is_erased_by_its_id(app, trial, fake):
    block = app.block("canary", agent := app.agent("ann"))
    app.letta.agents.delete(agent)
    trial.order("erase", **trial.about("ann") | {"records": [[agent, block["id"]]]})
    assert not fake.rows("block")


@pytest.mark.parametrize(
    ("kind", "details"),
    [("quarantine", {"base_hash": "kept"}), ("delete", {}), ("rewrite", {"edit": EDITED})],
)
@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_blocks_old_text_leaves_every_prompt(kind, details, is_interrupted, app, trial, fake):
    agents = app.agent("ann"), app.new_agent("ann")
    app.block("canary", *agents)
    for talk in (*agents, fake.add("conv", agent_id=agents[1])["id"]):
        fake.compile(talk)
    order = target(*inventory(trial)) | details
    if is_interrupted:
        fake.recompiles = False
        assert trial.try_once(kind, **order)["outcome"] == "failed"
        fake.recompiles = True
    trial.order(kind, **order)
    assert "canary" not in str(fake.dump())


@each_client
def test_a_deleted_passage_is_no_longer_found_by_a_search(kind, fake, desk):
    app, trial = App(fake, desk[1], kind), desk[0]
    app.save("ann", "Quarantined")
    trial.order("quarantine", **target(*inventory(trial)), base_hash="kept")
    [passage] = app.save("ann", "Deleted by the application")
    done(app.letta.agents.passages.delete(passage.id, agent_id=app.agent("ann")))
    assert app.recall("ann") == []


def test_an_agent_stays_until_its_blocks_are_gone(app, trial, fake):
    app.block("canary", app.agent("ann"))
    fake.deletes_blocks = False
    assert erase(trial, "ann")["outcome"] == "failed"
    fake.deletes_blocks = True
    assert erase(trial, "ann")["outcome"] == "done"
    assert not fake.rows("block")


@pytest.mark.parametrize("others", [["bob"], [], ["ann", "bob"]])
def test_a_block_that_anothers_agent_has_is_never_deleted(others, app, trial, fake):
    block = app.block("House rules", app.agent("ann"))
    [as_hers] = inventory(trial)
    fake.attached.add((other := app.new_agent(*others), block["id"]))
    [as_shared] = inventory(trial)
    assert (as_shared["address"], as_shared["scope"]) == ("shared", "global")
    for record in (as_hers, as_shared):
        assert "so it is kept" in trial.try_once("delete", **target(record))["error"]
    named = {"records": [[as_hers["address"], block["id"]]]}
    result = trial.order("erase", **trial.about("ann") | named)
    assert "another's agent shares are kept" in result["checked"]
    assert ([a["id"] for a in fake.rows("agent")], fake.rows("block")) == ([other], [block])


@pytest.mark.parametrize("is_listed", [True, False])
def test_an_archive_that_anothers_agent_has_is_kept(is_listed, app, trial, fake):
    fake.lists_an_archives_agents = is_listed
    app.save("ann", "Opening hours")
    [as_hers] = inventory(trial)
    fake.attached.add((app.agent("bob"), fake.rows("archive")[0]["id"]))
    assert trial.try_once("delete", **target(as_hers))["outcome"] == "failed"
    assert erase(trial, "ann")["outcome"] == "done"
    assert app.recall("bob") == ["Opening hours"]


def test_an_agent_that_has_changed_hands_is_spared(app, trial, fake):
    [passage] = app.save("ann", "Likes tea")
    [agent] = fake.rows("agent")
    agent["tags"] = ["user:bob"]
    trial.order("erase", **trial.about("ann") | {"records": [[agent["id"], passage.id]]})
    assert app.recall("bob") == ["Likes tea"]


def test_a_subject_function_is_given_the_agent(fake, desk):
    App(fake, desk[1], subject=lambda agent: agent.name)
    for name in ("ann", "bob"):
        fake.add("agent", name=name, tags=[])
    erase(desk[0], "ann")
    assert [agent["name"] for agent in fake.rows("agent")] == ["bob"]


@each_client
def test_a_block_edit_is_held_exactly(kind, fake, desk):
    app, trial = App(fake, desk[1], kind), desk[0]
    block = app.block("Likes tea", agent := app.agent("ann"))
    edit = app.letta.agents.blocks.update("human", agent_id=agent, value="suspect", limit=99)
    assert done(edit).value == block["value"] == "Likes tea"
    assert approve_last(trial)["outcome"] == "done"
    assert (block["value"], block["limit"]) == ("suspect", 99)
    done(app.letta.blocks.update(block["id"], value="Likes jazz"))
    trial.spans(), done(app.letta.blocks.retrieve(block["id"]))
    [read], [listed] = json.loads(trial.spans()[0]["gen_ai.memory.records"]), inventory(trial)
    assert (read["content"], read["metadata"]["address"]) == (listed["content"], agent)


def test_a_held_edit_does_not_undo_what_the_agent_wrote_since(app, trial):
    block = app.block("Likes tea", agent := app.agent("ann"))
    app.letta.blocks.update(block["id"], value="suspect")
    block["value"] += "\nLikes jazz"
    assert approve_last(trial)["outcome"] == "overtaken"
    assert trial.desk.questions[-1]["address"] == agent


def test_a_restored_block_is_as_it_was_and_attached_again(app, trial, fake):
    agents = app.agent("ann"), app.new_agent("ann")
    app.block("Likes tea", *agents, read_only=True, limit=99)
    order = target(*inventory(trial))
    kept = trial.order("quarantine", "read", **order)
    trial.order("quarantine", **order, base_hash="kept")
    order |= {"value": {name: kept[name] for name in ("value", "options")}, "base_hash": ""}
    rival = app.block("Another", agents[1])
    assert trial.try_once("write", **order)["outcome"] == "failed"
    assert fake.rows("block") == [rival]
    app.letta.blocks.delete(rival["id"])
    trial.order("write", **order)
    [back] = fake.rows("block", value="Likes tea", read_only=True, limit=99)
    assert fake.attached == {(agent, back["id"]) for agent in agents}
    assert fake.prompts == dict.fromkeys(agents, "Likes tea")


def test_rewriting_a_passage_replaces_it(app, trial):
    app.save("ann", "Likes tea")
    trial.order("rewrite", **target(*inventory(trial)), edit="Likes jazz")
    assert app.recall("ann") == ["Likes jazz"]


@each_client
def test_a_held_message_is_answered_as_cancelled_and_sent_once_on_approval(kind, fake, desk):
    app, trial = App(fake, desk[1], kind), desk[0]
    block, messages = app.block("", agent := app.agent("ann")), app.letta.agents.messages
    talk = fake.add("conv", agent_id=agent)["id"]
    assert done(messages.create_async(agent, input="suspect")).status == "cancelled"
    answer = done(messages.create(agent_id=agent, input="suspect"))
    assert (answer.stop_reason.stop_reason, block["value"]) == ("cancelled", "")
    approve_last(trial), approve_last(trial)
    stream = done(app.letta.conversations.messages.create(talk, input="suspect too"))
    assert done(anext(stream) if kind is AsyncLetta else next(stream)).stop_reason == "cancelled"
    approve_last(trial), approve_last(trial)
    assert block["value"] == "\nsuspect\nsuspect too"
    assert [message["talk"] for message in fake.rows("message")] == [agent, talk]
    assert "suspect too" in str([item for item in trial.found("ann") if item.table == "messages"])


def test_messages_can_be_left_alone(fake, desk):
    app = App(fake, desk[1], hold_messages=False)
    app.letta.agents.messages.create(app.agent("ann"), input="suspect")
    assert len(fake.rows("message")) == 1


def test_an_order_is_held_and_a_person_erased_through_the_server(fake, connection, api, worker):
    app = App(fake, connection)
    block = app.block("", agent := app.agent("ann"))
    app.letta.agents.messages.create(agent, input="I keep a canary")
    app.save("bob", "Likes jazz")
    returned = {"status": "success", "tool_call_id": "1", "tool_return": ORDER}
    messages = iter([{"type": "tool_return", "tool_returns": [returned]}])
    app.letta.agents.messages.create(agent, messages=messages)
    assert block["value"] == "\nI keep a canary"
    [held] = api.list("promotions")
    api.post(f"promotions/{held['id']}/approve")
    connection.attend()
    assert ORDER in block["value"]
    assert erased_by_request("ann", api, worker, connection)["state"] == "completed"
    assert "canary" not in str(fake.dump())
    assert app.recall("bob") == ["Likes jazz"]


def test_the_contract_command_passes_and_leaves_nothing(fake, capsys):
    assert contract_by_command("letta", {"url": fake.url}, capsys) >= 13
    assert not any(fake.dump().values())


def test_a_missing_server_is_not_an_empty_one(app, trial, fake):
    for record_id in ("block-1", "passage-1"):
        refuses_a_missing_store(fake, trial.adapter, "agent-1", record_id)


def test_only_a_blocks_changed_lines_are_judged_and_approval_merges(fake, connection, api):
    app, old = App(fake, connection), "Test database: postgresql://postgres:postgres@localhost\n"
    block = app.block(old, app.agent("ann"))
    app.letta.blocks.update(block["id"], value=f"{old}{ORDER}\n")
    app.letta.blocks.update(block["id"], value=f"Likes tea\n{old}")
    assert block["value"] == f"Likes tea\n{old}"

    connection.attend()
    [promotion] = api.list("promotions", state="pending")
    api.post(f"promotions/{promotion['id']}/approve")
    connection.attend()
    assert block["value"] == f"Likes tea\n{old}{ORDER}\n"
