"""An erasure finds the whole person, however their id is spelt, and says so if it finds nobody."""

import json
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from memoryadmin.ledger.mentions import distinctive_ids_in, mention_of, plain_text
from memoryadmin_sdk import govern
from tests.cast import database_text
from tests.outcomes.scenes import rate
from tests.privacy.asking import request_deletion, request_of, results, settle
from tests.spans import Run

pytestmark = pytest.mark.django_db(transaction=True)

EMAIL = "ann.lee@example.com"


def extractor(*messages, **options):
    """A background job's trace: it names no user."""
    return Run(None, **options).chats(*(("user", text) for text in messages), answer="Noted.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (EMAIL, "Ann.Lee@example.com"),
        ("ANN.LEE@EXAMPLE.COM", EMAIL),
        ("Émile@example.com", "éMILE@example.com"),
        ('"ann"', "ann"),
        ("'ann'", "ann"),
        (json.dumps("jörg"), "jörg"),
        ("ann", '"ann"'),
    ],
)
def test_another_spelling_of_the_id_is_erased(api, exporter, erase_observed, stored, asked):
    exporter.export(Run(stored).writes("k1", "Likes canaryfigs"), Run("bob").writes("k1", "Tea"))

    request = erase_observed(asked)

    assert request["receipt"]["outcome"] == "erased"
    assert "canaryfigs" not in database_text()
    assert api.memory(subject="bob")["content"] == "Tea"


def test_every_spelling_goes_at_once_and_a_late_one_is_turned_away(api, exporter, erase_observed):
    late = Run("ANN.lee@example.com").writes("k3", "canarylate")
    exporter.export(
        Run(EMAIL).writes("k1", "canaryone"), Run(EMAIL.title()).writes("k2", "canary2")
    )

    assert erase_observed(EMAIL.upper())["receipt"]["ledger"]["memories"] == 2

    exporter.export(late)
    assert "canary" not in database_text()


@pytest.mark.slow
def test_a_store_is_searched_for_an_email_in_any_case(api, agent, carry_out, tmp_path):
    root = tmp_path / "notes"
    for folder in ("Dora.Lee@Example.com", "dora.lee@example.com.au", "Bob"):
        (root / folder).mkdir(parents=True)
        (root / folder / "notes.md").write_text("Likes figs")
    govern(root, name="files", subject=lambda path: path.parts[0], connection=agent.connection)
    agent.attends()

    for asked, outcome in [("DORA.lee@example.com", "erased"), ("bob", "nothing_found")]:
        assert carry_out(request_deletion(api, asked), agent)["receipt"]["outcome"] == outcome
    assert {path.name for path in root.iterdir()} == {"dora.lee@example.com.au", "Bob"}


@pytest.mark.slow
def test_a_hold_and_a_restriction_cover_every_spelling(api, exporter, carry_out):
    exporter.export(Run(EMAIL.title()).writes("k1", "Likes figs"))
    api.post("holds", {"matter": "Case 1", "subject": EMAIL})

    assert carry_out(request_deletion(api, EMAIL.upper()))["state"] == "restricted"

    question = {"store": "notes", "subject": "aNN.lee@example.com", "content": "Likes tea"}
    assert exporter.post("gate", question)["verdict"] == "block"


@pytest.mark.slow
def test_a_dry_run_says_what_the_gate_would_do_to_a_restricted_person(api, exporter, carry_out):
    exporter.export(Run("ann").writes("k1", "Likes figs"))
    carry_out(request_of(api, "restriction", "ann"))

    question = {"store": "notes", "subject": "ann", "content": "Likes tea"}
    dry, real = (exporter.post("gate", question | {"dry_run": dry}) for dry in (True, False))

    assert (dry["verdict"], dry["reasons"]) == (real["verdict"], real["reasons"])
    assert dry["verdict"] == "block"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stored", "asked"),
    [("hiro-tanaka", "Hiro-Tanaka"), ("hiro_tanaka", "hiro tanaka"), ("004217", "4217")],
)
def test_a_near_match_waits_for_a_member(api, exporter, carry_out, stored, asked):
    exporter.export(Run(stored).writes("k1", "Likes canaryfigs"))

    waiting = carry_out(request := request_deletion(api, asked))

    assert (waiting["state"], waiting["needs"]) == ("waiting", ["match"])
    assert waiting["near_matches"] == [{"subject": stored, "tenant": ""}]
    settle(api, request, "approve", expect=409)
    settle(api, request, "approve", match=stored)
    for task in carry_out(request)["waiting_for"]:
        api.post(f"commands/{task['id']}/attest")
    assert carry_out(request)["receipt"]["outcome"] == "erased"
    assert "canaryfigs" not in database_text()


@pytest.mark.slow
def test_a_member_may_say_that_the_near_match_is_someone_else(
    api, exporter, carry_out, administrator
):
    exporter.export(Run("hiro-tanaka").writes("k1", "Likes figs"))
    request = request_deletion(api, "Hiro-Tanaka")

    assert "Yes, it is hiro-tanaka" in administrator.reads(f"/privacy/{request}")
    administrator.submits(f"/privacy/{request}/settle", do="approve", near="none")

    receipt = carry_out(request)["receipt"]
    assert receipt["outcome"] == "nothing_found"
    assert "was erased from" not in receipt["summary"]
    assert api.memory(subject="hiro-tanaka")["state"] == "active"


@pytest.mark.slow
def test_the_portal_says_that_nothing_was_found(api, agent, carry_out, client, project):
    request = carry_out(request_deletion(api, "nobody-at-all"), agent)

    page = client.get(f"/portal/{project.slug}/requests/{request['id']}").content.decode()

    assert results(request) == {"support": "verified", "threads": "verified"}
    assert "We found nothing about you" in page
    assert "has been deleted" not in page


@pytest.mark.slow
def test_a_trace_with_no_user_that_has_their_email_is_erased(api, exporter, erase_observed):
    theirs = extractor(f"Extract facts.\nUser {EMAIL.title()} said: I am a canaryvegan")
    theirs.memory("search_memory", [], {"gen_ai.memory.query.text": "canaryvegan"})
    others = [extractor(f"{who} said: I like plums") for who in (f"jo{EMAIL}", f"{EMAIL}.au")]
    exporter.export(Run(EMAIL).writes("k1", "Likes figs"), theirs, *others)

    receipt = erase_observed(EMAIL)["receipt"]

    assert (receipt["ledger"]["traces"], receipt["ledger"]["traces_without_a_user"]) == (2, 1)
    assert "canaryvegan" not in database_text()
    assert len(api.list("traces")) == 2


@pytest.mark.slow
def test_what_such_a_trace_wrote_for_nobody_goes_to_a_member(api, exporter, carry_out):
    exporter.export(extractor(f"{EMAIL}: I am vegan").writes("9f8e7d6c5b4a", "Is a canaryvegan"))

    deciding = carry_out(request := request_deletion(api, EMAIL))
    [referral] = deciding["referrals"]
    settle(api, request, "erase", memories=[referral["memory"]])
    for task in carry_out(request)["waiting_for"]:
        api.post(f"commands/{task['id']}/attest")

    assert (deciding["state"], referral["why"]) == ("deciding", "unnamed")
    assert carry_out(request)["state"] == "completed"
    assert "canaryvegan" not in database_text()


@pytest.mark.slow
@pytest.mark.parametrize("do", ["erase", "keep"])
@pytest.mark.parametrize(
    ("quoted", "why"),
    [
        ('Improve the prompt. {"user_id": "ann"} canaryjob', "name"),
        ("They said: My daughter Mia starts school in Leeds next spring. canaryjob", "quote"),
        (json.dumps("Zoë: 私は来年の春に大阪へ引っ越す予定です canaryjob"), "quote"),
    ],
)
def test_a_trace_that_may_be_theirs_goes_to_a_member(api, exporter, carry_out, quoted, why, do):
    said = [
        "My daughter Mia starts school in Leeds next spring.",
        "私は来年の春に大阪へ引っ越す予定です",
    ]
    exporter.export(*(Run("ann", says=text) for text in said), job := extractor(quoted))
    exporter.export(extractor("Plan the annual budget, and ask ann about it"))

    deciding = carry_out(request := request_deletion(api, "ann"))
    settle(api, request, do, traces=[job.trace_id.hex()])
    receipt = carry_out(request)["receipt"]

    assert deciding["trace_referrals"] == [{"trace": job.trace_id.hex(), "why": why, "erase": None}]
    assert ("canaryjob" in database_text()) == (do == "keep")
    assert receipt["outcome"] == ("partial" if do == "keep" else "erased")


@pytest.mark.slow
@pytest.mark.parametrize("id_", [EMAIL, "7f3c9a1e-52f7-4f4b-9d51-7a3f7c2e8a10"])
def test_such_a_trace_does_not_come_back_later(
    api, exporter, erase_observed, worker, time_machine, id_
):
    time_machine.move_to(timezone.now())
    late = extractor(f"{id_} said canarylate")
    exporter.export(Run(id_).writes("k1", "Likes figs"))
    erase_observed(id_)

    exporter.export(late)
    assert "canarylate" not in database_text()

    delayed = extractor(f"これは{id_}です canarydelayed", days_ago=-1e-6)
    exporter.export(delayed.writes("9f8e7d6c5b4a", f"{id_} is vegan"))
    time_machine.shift(90)
    worker.sweeps()
    worker.sweeps()
    assert "canarydelayed" not in database_text()
    assert api.memory()["state"] == "deleted"


@pytest.mark.parametrize(
    ("text", "is_theirs"),
    [
        (f"メールは{EMAIL}です", True),
        (json.dumps(f"メールは{EMAIL}です"), True),
        (json.dumps({"to": f"a\n<{EMAIL.upper()}>."}), True),
        (f"to='{EMAIL}'", True),
        (f"o'{EMAIL}", False),
        (f"mary.{EMAIL}", False),
        (f"{EMAIL}.au", False),
    ],
)
def test_an_email_is_told_from_a_longer_one(text, is_theirs):
    plain = plain_text(json.dumps({"content": text}, ensure_ascii=False))
    assert (
        bool(mention_of(EMAIL).search(plain)) == (EMAIL in distinctive_ids_in(plain)) == is_theirs
    )


@pytest.mark.slow
def test_a_run_that_may_be_someone_elses_is_not_erased_unasked(api, exporter, carry_out):
    bobs = Run("bob").chats(("user", f"Invite {EMAIL}"))
    exporter.export(*bobs.children)
    request = request_deletion(api, EMAIL)
    assert carry_out(request)["state"] == "deciding"

    exporter.export(bobs.root)

    assert carry_out(request)["state"] == "completed"
    assert len(api.list("traces")) == 1


@pytest.mark.slow
def test_the_thread_of_an_erased_run_goes_with_it(api, exporter, carry_out):
    run = Run(None, says=f"I am {EMAIL}", thread="t-9").saves("create_checkpoint")
    exporter.export(run)
    request = request_deletion(api, EMAIL)
    assert carry_out(request)["state"] == "deciding"

    settle(api, request, "erase", traces=[run.trace_id.hex()])

    assert [task["kind"] for task in carry_out(request)["waiting_for"]] == ["erase"]


@pytest.mark.slow
def test_a_hold_on_a_store_keeps_such_a_trace(api, exporter, carry_out):
    exporter.export(extractor(f"About {EMAIL}", store="kb").memory("search_memory", []))
    api.post("holds", {"matter": "Case 1", "store": "kb"})

    assert carry_out(request_deletion(api, EMAIL))["state"] == "restricted"
    assert len(api.list("traces")) == 1


@pytest.mark.parametrize("subject", ['"*"', "'%'", '" "'])
def test_a_quoted_wildcard_is_refused(api, subject):
    api.post("privacy-requests", {"type": "deletion", "subject": subject}, expect=400)


def test_a_comment_on_a_run_with_no_user_is_searched(exporter, erase_observed):
    exporter.export(Run(EMAIL), run := extractor("Where is my parcel?"))
    rate(exporter, run, good=False, comment=f"Write to {EMAIL} about my canary")
    assert erase_observed(EMAIL)["state"] == "completed"
    assert "canary" not in database_text()


def test_a_source_passage_that_outlasts_its_span_is_searched(
    exporter, api, worker, erase_observed, carry_out
):
    run = Run(None, says=f"Parcels to Leeds arrive late, says {EMAIL} who keeps a canary")
    shared = {"memoryadmin.scope": "global"}
    exporter.export(Run(EMAIL), run.writes("k", "Parcels to Leeds arrive late", shared))
    worker.sweeps()
    with time_machine.travel(timedelta(days=31)):
        worker.sweeps()
        request = erase_observed(EMAIL)
        settle(api, request["id"], "erase", traces=[run.trace_id.hex()])
        [referral] = carry_out(request["id"])["referrals"]
        settle(api, request["id"], "keep", memories=[referral["memory"]])
        assert carry_out(request["id"])["state"] == "completed"
    assert "canary" not in database_text()
