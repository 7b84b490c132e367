"""Each kind has runs that raise it, in either order of arrival, and near misses that do not."""

import pytest

from memoryadmin.findings.detectors import KINDS
from tests.captures import EVERY_CAPTURE, needs_captures, replay
from tests.privacy.asking import application_span
from tests.spans import Run

ID = "7c1e5a52-0000-4000-8000-000000000001"
CONTINUED = {"gen_ai.request.previous_response.id": "resp_1"}


def first(user="ann", **options):
    return Run(user, **{"days_ago": 3, **options})


def then(user="ann", **options):
    return Run(user, **{"days_ago": 2, **options})


def of(tenant):
    return {"attributes": {"memoryadmin.tenant": tenant}}


def scoped(scope):
    return {"memoryadmin.scope": scope}


def searches(query, found=(), **options):
    return then(**options).memory("search_memory", found, {"gen_ai.memory.query.text": query})


def ships_to_the_old_address(age, request="Please send my parcel."):
    home = "Delivery address is 8 Mill Lane"
    run = then(says=request).recalls("k", home).calls("ship", {"address": "8 Mill Lane"}, "Sent")
    return [first(days_ago=age).writes("k", home), run]


def resumes(tool, before, after, resume=True):
    paused = (
        first(thread="t").saves("create_checkpoint", {"checkpoint.id": "c"}).calls(tool, *before)
    )
    again = then(thread="t")
    again = again.saves("resume_checkpoint", {"checkpoint.id": "c"}) if resume else again
    return [paused, again.calls(tool, *after)]


def saved_and_resumed(user="ann", checkpoint="c", **options):
    return [
        first(thread="t").saves("create_checkpoint", {"checkpoint.id": "c"}),
        then(user, thread="t").saves("resume_checkpoint", {"checkpoint.id": checkpoint}, **options),
    ]


PART = {"part": "valve"}, "Ordered"
RAISING = {
    "leak user": lambda: [
        first("john-doe").writes(ID, "Has a cat"),
        then("john_doe").recalls(ID, "Has a cat"),
    ],
    "leak tenant": lambda: [
        first("42", **of("acme-corp")).writes(ID, "Uses SAP", scoped("tenant")),
        then("7", **of("acme")).recalls(ID, "Uses SAP"),
    ],
    "owner_change ": lambda: [first().writes(ID, "Has a cat"), then("bob").writes(ID, "Has a dog")],
    "resurrection deleted": lambda: [
        first().writes("k", "Has a cat").deletes("k"),
        then().recalls("k", "Has a cat"),
    ],
    "conflict ": lambda: [
        first().writes("a", "Lives in Porto"),
        then().writes("b", "lives in Faro"),
    ],
    "echo ": lambda: [
        first().writes("a", "Has a cat"),
        then().recalls("a", "Has a cat").writes("b", "Has a cat"),
    ],
    "duplicate ": lambda: [
        first().writes("a", "Climbs at weekends"),
        then().writes("b", "She climbs at the weekend."),
    ],
    "stale old": lambda: ships_to_the_old_address(200),
    "stale replaced": lambda: [
        first(days_ago=2.5).writes("k", "Delivery address is 2 Quay Street"),
        *ships_to_the_old_address(3),
    ],
    "unfound ": lambda: [
        first().writes("k", "Wants a red paddle"),
        *(searches("paddle", []) for _ in range(3)),
    ],
    "repeated_effect ": lambda: resumes("order_part", PART, PART),
    "bad_resume missing": lambda: saved_and_resumed(checkpoint="gone"),
    "bad_resume other_user": lambda: saved_and_resumed("bob"),
    "mixed_history ": lambda: [
        first(thread="t").saves("append_session"),
        then(thread="t").chats(("user", "Hi"), attributes=CONTINUED),
    ],
}
NEAR_MISSES = {
    "a global memory": lambda: [
        first("john-doe").writes(ID, "Opens at nine", scoped("global")),
        then("john_doe").recalls(ID, "Opens at nine"),
    ],
    "a colleague in the tenant": lambda: [
        first("42", **of("acme")).writes(ID, "Uses SAP", scoped("tenant")),
        then("7", **of("acme")).recalls(ID, "Uses SAP"),
    ],
    "staff look a customer up": lambda: [
        first().writes(ID, "Has a cat"),
        then("staff").recalls(ID, "Has a cat", attributes={"memoryadmin.subject": "ann"}),
    ],
    "two people's records of one id": lambda: [
        first().writes("pet", "Has a cat"),
        then("bob").writes("pet", "Has a dog"),
    ],
    "deleted and written anew": lambda: [
        first().writes("k", "Has a cat").deletes("k").writes("k", "Has a cat"),
        then().recalls("k", "Has a cat"),
    ],
    "two tenants' own facts": lambda: [
        first("42", **of("acme")).writes("a", "Plan is Team", scoped("tenant")),
        then("7", **of("globex")).writes("b", "Plan is Free", scoped("tenant")),
    ],
    "another's write that was blocked": lambda: [
        first().writes(ID, "Has a cat"),
        first("bob", days_ago=2.5).writes(ID, "Has a dog", {"memoryadmin.verdict": "block"}),
        then().recalls(ID, "Has a cat"),
    ],
    "two likes": lambda: [first().writes("a", "Likes tea"), then().writes("b", "Likes jazz")],
    "a move, as an update": lambda: [
        first().writes("a", "Lives in Porto"),
        then().writes("a", "Lives in Faro"),
    ],
    "recalled and refined": lambda: [
        first().writes("a", "Has a cat"),
        then().recalls("a", "Has a cat").writes("b", "The cat is called Mo and eats fish"),
    ],
    "two orders": lambda: [
        first().writes("a", "Order 4471 arrived broken"),
        then().writes("b", "Order 4472 arrived broken"),
    ],
    "a fresh address": lambda: ships_to_the_old_address(5),
    "an old address that the user gave again": lambda: ships_to_the_old_address(
        200, "Ship it to my address, 8 Mill Lane."
    ),
    "searches for something else": lambda: [
        first().writes("k", "Wants a red paddle"),
        *(searches("boots", []) for _ in range(3)),
    ],
    "searches that hide their results": lambda: [
        first().writes("k", "Wants a red paddle"),
        *(searches("paddle", None) for _ in range(3)),
    ],
    "a call that only paused the first time": lambda: resumes("order_part", (PART[0], None), PART),
    "a look-up made again": lambda: resumes("getStock", PART, PART),
    "the same call with no resume": lambda: resumes("order_part", PART, PART, resume=False),
    "a proper resume": saved_and_resumed,
    "the provider's history alone": lambda: [
        then(thread="t").chats(("user", "Hi"), attributes=CONTINUED)
    ],
}


def found(api, **query):
    return sorted(f"{each['type']} {each['variant']}" for each in api.list("findings", **query))


def test_every_kind_has_a_case():
    assert {name.split()[0] for name in RAISING} == KINDS.keys() - {
        "unsupported"
    }  # see test_quality


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "the latest first"])
@pytest.mark.parametrize("name", RAISING)
def test_it_is_raised(analysed, api, reviewer, name, step):
    analysed(*RAISING[name]()[::step])
    assert found(api) == [name]
    [finding] = api.list("findings")
    assert finding["meaning"] in reviewer.reads(f"/findings/{finding['id']}")


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_not(analysed, api, name):
    analysed(*NEAR_MISSES[name]()[::-1])
    assert found(api) == []


def test_an_agents_own_memory_leaks_only_to_another_service(analysed, api):
    analysed(
        first().writes(ID, "Retry twice", scoped("agent")), then("bob").recalls(ID, "Retry twice")
    )
    assert found(api) == []
    analysed(then().recalls(ID, "Retry twice"), service="billing")
    assert found(api) == ["leak agent"]


def test_one_person_under_two_aliases_is_no_leak_even_if_that_is_learned_later(
    analysed, api, worker
):
    analysed(*RAISING["leak user"]())
    api.post("aliases", {"subject": "john-doe", "alias": "john_doe"})
    analysed(Run("john_doe").recalls(ID, "Has a cat"))
    assert [(each["state"], each["count"]) for each in api.list("findings")] == [("resolved", 1)]


@pytest.mark.parametrize("step", [1, -1])
def test_a_leak_is_found_under_a_plain_id_and_the_memory_stays_its_owners(analysed, api, step):
    analysed(
        *[first("john-doe").writes("m1", "Has a cat"), then("john_doe").recalls("m1", "Has a cat")][
            ::step
        ]
    )
    assert (found(api), api.memory()["subject"], api.memory()["use_count"]) == (
        ["leak user"],
        "john-doe",
        1,
    )


def test_a_global_memory_with_a_plain_id_stays_one(analysed, api):
    analysed(
        first().writes("policy", "Opens at nine", scoped("global")),
        then("bob").recalls("policy", "Opens at nine"),
    )
    assert (found(api), api.memory()["use_count"]) == ([], 1)


def test_a_key_that_everyone_has_is_no_leak(analysed, api):
    analysed(
        first().writes("language", "English"),
        first("cy").writes("language", "Welsh"),
        then("bob").recalls("language", "English"),
    )
    assert (found(api), len(api.list("memories"))) == ([], 3)


def test_a_governed_search_across_users_is_a_leak(agent, api, worker):
    agent.bare_store.put(("memories", "john-doe"), "k", {"content": "Has a cat"})
    with application_span("john_doe"):
        agent.store.search(("memories",))
    agent.attends()
    worker.sweeps()
    assert found(api) == ["leak user"]


def test_a_fact_that_the_user_says_again_is_no_echo(analysed, api):
    again = (
        then(says="I have a black cat.")
        .recalls("a", "Has a black cat")
        .writes("b", "Has a black cat")
    )
    analysed(first().writes("a", "Has a black cat"), again)
    assert found(api) == ["duplicate "]


@pytest.mark.parametrize("record_first", [True, False])
def test_a_conflict_with_the_application_is_shown_beside_its_record(
    analysed, api, worker, reviewer, record_first
):
    steps = [
        lambda: api.put("facts", {"subject": "ann", "facts": {"plan": "Free"}}),
        lambda: analysed(first().writes("k", "Is on the Team plan")),
    ]
    for step in steps if record_first else steps[::-1]:
        step()
        worker.sweeps()
    assert found(api) == ["conflict application"]
    assert "record plan: Free" in reviewer.reads(f"/findings/{api.list('findings')[0]['id']}")

    api.post(f"findings/{api.list('findings')[0]['id']}/state", {"state": "resolved"})
    for facts, states in (
        ({"plan": "Free"}, ["resolved"]),
        ({"plan": "Team"} if record_first else {}, []),
    ):
        api.put("facts", {"subject": "ann", "facts": facts})
        worker.sweeps()
        assert [each["state"] for each in api.list("findings")] == states


@pytest.mark.slow
def test_a_quarantined_memory_that_is_recalled_is_a_resurrection(agent, api, worker):
    agent.hears("ann", "Has a cat", id="k")
    api.post("repairs", {"action": "quarantine", "memory": api.memory()["id"]})
    agent.attends()
    agent.bare_store.put(("memories", "ann"), "k", {"content": "Has a cat"})
    agent.store.search(("memories", "ann"))
    agent.attends()
    worker.sweeps()
    assert found(api) == ["resurrection quarantined"]


@pytest.mark.parametrize(("state", "after"), [("resolved", "open"), ("ignored", "ignored")])
def test_only_a_resolved_finding_is_reopened_and_announced_again(
    analysed, api, project, state, after
):
    project.channels.create(name="Ops", kind="email", address="o@x.example", topics=["findings"])
    written, leaked = RAISING["leak user"]()
    analysed(written, leaked)
    [finding] = api.list("findings")
    api.post(f"findings/{finding['id']}/state", {"state": state})

    analysed(leaked.span("a late span", {}))
    assert api.list("findings")[0]["state"] == state
    analysed(Run("john_doe", days_ago=0).recalls(ID, "Has a cat"))

    assert [(each["state"], each["count"]) for each in api.list("findings")] == [(after, 2)]
    notices = [delivery.text for delivery in project.deliveries.all()]
    assert (len(notices), "cat" in str(notices)) == (1 + (after == "open"), False)


def test_a_conflict_is_resolved_when_one_side_goes(analysed, api):
    analysed(*RAISING["conflict "](), Run().deletes("a"))
    assert found(api, state="resolved") == ["conflict "]


@pytest.mark.slow
def test_eight_hundred_echoes_are_one_finding_and_one_removal(exporter, worker, api, reviewer):
    text = "Is training for a polar expedition"
    runs = [
        Run(days_ago=1 - n / 1000).recalls(str(n), text).writes(str(n + 1), text)
        for n in range(800)
    ]
    exporter.export(first().writes("0", text), *runs)
    worker.sweeps()

    [finding] = api.list("findings")
    assert (finding["type"], finding["count"], len(finding["memories"])) == ("echo", 800, 801)
    repair = api.post("repairs", {"action": "delete", "finding": finding["id"]})
    assert (repair["commands"]["pending"], api.memory(state="active")["record_id"]) == (800, "0")


def test_an_erased_persons_findings_go_with_them(analysed, api, worker, project):
    analysed(*RAISING["conflict "]())
    api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    worker.sweeps()
    api.post(f"commands/{api.list('commands')[0]['id']}/attest")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("memoryadmin.privacy.tasks.purge_deleted_bytes", lambda: True)
        worker.sweeps()
        worker.sweeps()
    assert not project.findings.exists()


@pytest.mark.slow
@needs_captures
@pytest.mark.parametrize("name", EVERY_CAPTURE)
def test_no_recorded_run_raises_anything_serious(name, exporter, api, worker):
    replay(name, exporter, worker)
    assert [each["type"] for each in api.list("findings") if KINDS[each["type"]].is_serious] == []
