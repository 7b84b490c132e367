"""The queue, the findings and the page. A scripted judge stands in for the pair model."""

import re
from html import unescape

import pytest

from memoryadmin.findings.meaning import files
from memoryadmin.findings.meaning.relations import Relation
from memoryadmin.findings.quality.pair_process import PairProcess
from memoryadmin.findings.quality.queue import BUSY, Checker
from tests.cast import database_text
from tests.spans import Run, request_of

VEGAN, STEAK, PLANTS = "Is strictly vegan", "Eats steak every Friday", "Eats only plant-based food"
PAIRS = {frozenset((VEGAN, STEAK)): "conflict", frozenset((VEGAN, PLANTS)): "duplicate"}


def scripted(text, others):
    pairs = (frozenset(each.removeprefix("- ") for each in (text, other)) for other in others)
    return [Relation(index, PAIRS[pair], 0.9) for index, pair in enumerate(pairs) if pair in PAIRS]


def learns(text, days_ago, user="ann", says=None, release=None, record=None, **options):
    run = Run(user, says=says or text, days_ago=days_ago, **options)
    return run.writes(record or text, text, {"service.version": release})


@pytest.fixture
def told(exporter, worker):
    def tell(*runs, related=scripted):
        exporter.export(*runs)
        worker.sweeps()
        checker = Checker(related)
        while checker.take_turns():
            pass
        worker.sweeps()

    return tell


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "the older arrives last"])
def test_a_conflict_shows_which_is_newer_and_how_each_was_learned(told, api, reviewer, step):
    for run in [learns(VEGAN, 30, says="I am strictly vegan."), learns(STEAK, 2)][::step]:
        told(run)

    [finding] = api.list("findings", type="conflict")
    assert finding["memories"] == [api.memory(q=word)["id"] for word in ("vegan", "steak")]
    page = reviewer.reads(f"/findings/{finding['id']}")
    assert re.search(f"Older memory {VEGAN}.*I am strictly vegan.*Newer memory {STEAK}", page)
    assert "A model inferred this" in page
    assert {memory["state"] for memory in api.list("memories")} == {"active"}


def test_one_press_retires_the_outdated_memory_in_its_store(agent, worker, api, reviewer):
    for says in VEGAN, STEAK:
        agent.hears("ann", says)
    worker.sweeps()
    checker = Checker(scripted)
    while checker.take_turns():
        pass
    [finding] = api.list("findings", type="conflict")
    page, older = f"/findings/{finding['id']}", api.memory(q="vegan")["id"]

    assert "text changed" in reviewer.submits(f"{page}/retire", memory=older, shown="another")
    reviewer.submits(f"{page}/retire", memory=older)
    agent.attends()
    assert agent.holds("ann") == [STEAK]
    assert api.get(f"findings/{finding['id']}")["state"] == "resolved"
    # A second tab still offers the other side.
    refusal = api.post(f"{page[1:]}/retire", {"memory": api.memory(q="steak")["id"]}, expect=409)
    assert "changed or removed" in refusal["detail"]


def test_only_memories_that_are_recalled_together_are_compared(told, api):
    told(learns(VEGAN, 9), learns(STEAK, 2, user="bob"), learns(STEAK, 1, user=None))
    told(learns(PLANTS, 1, store="elsewhere"))
    assert api.list("findings") == []
    told(learns(PLANTS, 1))
    assert [(f["type"], f["variant"]) for f in api.list("findings")] == [("duplicate", "meaning")]


def test_a_pair_that_its_wording_gives_away_is_one_finding(told, api):
    def always(text, others):
        return [Relation(0, "conflict", 1)]

    told(learns("Lives in Porto", 9), learns("Lives in Faro", 1), related=always)
    assert [(f["variant"], f["count"]) for f in api.list("findings")] == [("", 1)]


@pytest.mark.parametrize("scope", ["user", "global"])
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "the older arrives last"])
def test_a_worded_conflict_is_counted_once_in_any_order(told, api, scope, step):
    runs = [
        Run("ann", says=text, days_ago=ago).writes(text, text, {"memoryadmin.scope": scope})
        for text, ago in (("Lives in Porto", 9), ("Lives in Faro", 1))
    ]
    for run in runs[::step]:
        told(run, related=lambda text, others: [])
    assert [finding["count"] for finding in api.list("findings", type="conflict")] == [1]


def test_of_a_document_only_the_new_lines_are_judged(told, api):
    asked, lines = [], [f"- {VEGAN}", "- Collects antique maps of Norway"]

    def counting(text, others):
        asked.append(text)
        return scripted(text, others)

    told(learns("\n".join(lines), 9, record="notes.md"))
    told(learns("\n".join([*lines, f"- {STEAK}"]), 1, record="notes.md"), related=counting)
    assert asked == [f"- {STEAK}"]
    [finding] = api.list("findings", type="conflict")
    [occurrence] = api.list(f"findings/{finding['id']}/occurrences")
    parts = {part["id"]: part["value"] for part in api.memory()["parts"]}
    assert (parts[occurrence["part"]], parts[occurrence["other_part"]]) == (asked[0], lines[0])
    bulk = {"action": "quarantine", "filters": {"flaw": "conflicting"}, "dry_run": True}
    assert api.post("repairs", bulk)["memories"] == []  # one line condemns no file


def test_an_invented_memory_is_a_finding_even_before_the_model_is_there(told, api):
    invented = learns("Is training for a polar expedition", 1, says="Do you have warm socks?")
    unseen = Run("ann").writes("k", "Keeps three beehives on the roof")
    told(invented, unseen, learns(VEGAN, 2), related=None)

    [finding] = api.list("findings")
    assert (finding["type"], finding["variant"]) == ("unsupported", "never_said")
    assert finding["memories"] == [api.memory(q="polar")["id"]]
    assert api.memory(q="beehives")["support"] is None
    assert (api.get("status")["backlog"], api.get("status")["unchecked"]) == (0, 3)
    told(learns(STEAK, 1))
    assert (api.get("status")["unchecked"], len(api.list("findings"))) == (0, 2)


def test_a_late_message_withdraws_the_finding(told, api):
    run = Run("ann", says="Do you have warm socks?").chats(("user", "I keep bees on my roof."))
    run.writes("k", "Keeps bees on the roof")
    told(run.spans[0], run.spans[2])
    assert len(api.list("findings", type="unsupported")) == 1
    told(run.spans[1])
    assert (api.list("findings"), api.memory()["support"]) == ([], "supported")


def test_the_checks_wait_for_a_backlog(exporter, worker, api):
    exporter.export(*(learns(VEGAN, 1, user=f"u{number}") for number in range(BUSY)))
    assert not Checker(scripted).take_turns()
    worker.sweeps()
    assert Checker(scripted).take_turns()


def test_a_check_that_fails_holds_up_no_other(told, api, caplog):
    def fragile(text, others):
        assert text != STEAK
        return scripted(text, others)

    told(learns(VEGAN, 9))
    told(learns(STEAK, 5), learns(PLANTS, 1), related=fragile)
    assert [finding["type"] for finding in api.list("findings")] == ["duplicate"]
    assert (api.get("status")["unchecked"], "quality check" in caplog.text) == (1, True)


def test_an_erasure_during_a_comparison_leaves_nothing(transactional_db, told, worker, api):
    def slow(text, others):
        api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
        worker.sweeps()
        for task in api.list("commands"):
            api.post(f"commands/{task['id']}/attest")
        for _ in range(3):
            worker.sweeps()
        return scripted(text, others)

    told(learns(VEGAN, 9), learns(STEAK, 1), related=slow)
    assert (api.list("findings"), api.get("status")["unchecked"]) == ([], 0)
    assert "vegan" not in database_text()


def test_each_share_opens_its_rows_by_store_and_release(told, api, reviewer):
    invented = learns("Owns a yacht in Monaco", 1, says="Hello there, any socks?", release="2.0")
    used = Run("ann").recalls(VEGAN, VEGAN)
    told(learns(VEGAN, 100, release="1.0"), learns(STEAK, 2, release="2.0"), invented, used)
    told(learns(PLANTS, 1), learns(VEGAN, 3, user="bob", store="other"))

    def counted(**filters):
        cohorts = api.get("quality", **filters)["cohorts"]
        names = "memories", "unsupported", "conflicting", "duplicated", "stale", "unused"
        return [sum(cohort[name] for cohort in cohorts) for name in names]

    assert counted(store="notes") == [4, 1, 2, 1, 1, 3]
    assert (counted(release="1.0"), counted(release="2.0")) == (
        [1, 0, 1, 0, 1, 0],
        [2, 1, 1, 0, 0, 2],
    )
    for query in {}, {"days": 30, "store": "notes"}:
        figures = re.findall(
            r'href="/p/shop/(memories\?[^"]+)">(\d+)<', reviewer.opens("/quality", **query)
        )
        assert len(figures) > 15
        assert [len(api.list(unescape(url))) for url, _ in figures] == [int(n) for _, n in figures]
    assert [memory["content"] for memory in api.list("memories", flaw="outdated")] == [VEGAN]

    api.post(
        f"findings/{api.list('findings', type='unsupported')[0]['id']}/state", {"state": "ignored"}
    )
    assert counted()[1] == 0


def test_a_release_is_read_from_the_resource(exporter, api):
    root, write = Run("ann").writes("k", VEGAN).spans
    exporter.export(write)  # as the SDK's span comes first, from a provider of its own
    request = request_of([root])
    request.resource_spans[0].resource.attributes.add(
        key="service.version"
    ).value.string_value = "7"
    exporter.client.post("/v1/traces", request.SerializeToString(), "application/x-protobuf")
    assert api.memory()["release"] == "7"


@pytest.mark.slow
@pytest.mark.skipif(not files.is_present(), reason="Run `memoryadmin fetch_model` first.")
def test_the_real_model_answers_from_its_own_process(told, api):
    process = PairProcess()
    try:
        told(learns(VEGAN, 9), learns("Is tall", 5), learns(STEAK, 1), related=process.related)
    finally:
        process.close()
    [finding] = api.list("findings", type="conflict")
    assert finding["memories"] == [api.memory(q=word)["id"] for word in ("vegan", "steak")]


def test_an_edited_documents_old_lines_are_still_compared(told, api):
    lines = f"- {VEGAN}\n- Collects antique maps of Norway"
    told(learns("Owns a rowing boat", 9, record="note"), learns(lines, 9, record="b.md"))
    told(learns(STEAK, 1, record="note"), learns(f"{lines}\n- Sings in a choir", 1, record="b.md"))
    assert len(api.list("findings", type="conflict")) == 1
