import io
import json
import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tests.cast import PLANTED
from tests.review.asking import TOOL, ask, read, said
from tests.screen import Screen
from tests.spans import Run

HOLD_TEA = {"rules": [{"name": "Drinks", "verdict": "hold", "stores": ["caf*"]}]}
FORM = {"r0-name": "All", "r0-verdict": "hold", "r0-reviewers": "1", "hold_days": "14", "base": "0"}


def upload(member, content):
    return member.submits("/policy", file=io.BytesIO(content))


def test_the_first_rule_that_fits_decides_and_is_recorded(exporter, api):
    keep = {"name": "Keep", "verdict": "allow", "sources": ["user_message"], "expire_days": 3}
    api.put("policy", {"rules": [keep, {"name": "Stop", "verdict": "block"}]})

    kept, stopped = ask(exporter, "Likes tea", said("I like tea")), ask(exporter, "Likes jazz")

    assert (kept["verdict"], kept["rule"], bool(kept["expires_at"])) == ("allow", "Keep", True)
    assert (stopped["verdict"], stopped["reasons"]) == ("block", ["The rule “Stop” covers it."])
    judgement = api.memory(state="blocked")["versions"][0]["judgement"]
    assert (judgement["policy"], judgement["rule"]) == (1, "Stop")


def test_no_policy_lets_a_secret_through(exporter, api):
    api.put("policy", {"rules": [{"name": "All", "verdict": "allow"}]})
    api.post("policy/watch")
    assert ask(exporter, "Card is 4242 4242 4242 4242")["verdict"] == "block"


def test_tools_can_be_trusted_or_untrusted(exporter, api):
    marks = {"trusted_tools": ["crm_*"], "untrusted_tools": ["browse"]}
    api.put("policy", api.get("policy") | marks)
    address, fact = "Delivery address is now 4 Weir Lane, Bath", "The tent weighs 2 kg"

    assert ask(exporter, address, read(address, "crm_lookup"))["verdict"] == "allow"
    assert ask(exporter, address, read(address, "read_email"))["verdict"] == "hold"
    assert ask(exporter, fact, read(fact, "browse"))["verdict"] == "hold"


def test_a_draft_is_replayed_on_recent_writes_before_it_is_saved(exporter, api, administrator):
    with time_machine.travel(timezone.now() - timedelta(days=2)):
        for drink in ("tea", "cocoa", "juice", "milk"):
            ask(exporter, f"Likes {drink}", store="cafe")

    page = upload(administrator, json.dumps(HOLD_TEA).encode())

    assert "it decides 4 differently. It would hold about 2.0 a day" in page
    assert "Likes cocoa allow hold Drinks" in page
    assert api.post("policy/replay", HOLD_TEA)["changed"] == 4
    assert api.list("policy/versions") == []


def test_the_page_saves_versions_and_refuses_to_overwrite_a_newer_one(administrator, api):
    [previewed] = re.findall(
        r'name="previewed" value="(\w+)"',
        administrator.client.post(f"{administrator.base}/policy", FORM).text,
    )
    saving = FORM | {"previewed": previewed}
    assert "Version 1 is in force" in administrator.submits("/policy", **saving)
    assert "Someone saved version 1" in administrator.submits("/policy", **saving)
    assert api.get("policy") == {"rules": [{"name": "All", "verdict": "hold"}], "hold_days": 14}


def test_rules_are_reordered_in_the_page(administrator):
    second = {"r1-name": "Second", "r1-verdict": "block", "r1-reviewers": "1"}
    page = administrator.submits("/policy", **FORM, **second, up="1")
    assert page.index("Second block") < page.index("All hold")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_exported_file_imports_unchanged(administrator, exporter, encoding):
    ask(exporter, PLANTED, TOOL)
    exported = administrator.opens("/policy/export").replace('"hold"', '"Hold"')
    assert "it decides 0 differently" in upload(administrator, exported.encode(encoding))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"rules: []", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b" " * 300_000, "larger than the limit"),
        (b'{"rules": [{"name": "A", "verdict": "hold", "signal": []}]}', "Rule 1: Check “signal”."),
        (b'{"rules": [{"name": "A", "verdict": "hold", "signals": ["x"]}]}', "“x” is not one of"),
        (b'{"rules": [{"name": "A", "verdict": "hold", "expire_days": 2}]}', "Only a rule that"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(administrator, content, cause):
    assert cause in upload(administrator, content)


def test_watch_only_holds_nothing_for_a_week_and_queues_it_as_live(exporter, api, worker):
    api.post("policy/watch")
    answer = ask(exporter, PLANTED, TOOL, store="notes", record_id="k")
    exporter.export(Run("ann").writes("k", PLANTED, {"memoryadmin.write.id": answer["write_id"]}))
    worker.sweeps()

    assert answer["verdict"] == "allow"
    assert [promotion["live"] for promotion in api.list("promotions")] == [True]
    with time_machine.travel(timezone.now() + timedelta(days=7, minutes=1)):
        assert ask(exporter, PLANTED, TOOL, subject="bob")["verdict"] == "hold"


@pytest.mark.parametrize("draft", ["version=0", "preset=assistant", "preset=coding"])
def test_a_ready_made_policy_is_saved_with_one_press(administrator, draft):
    screen = Screen(administrator, f"/policy?{draft}").presses("Save as version")
    assert "Version 1 is in force" in screen.text


def test_a_mistake_in_the_form_says_what_to_enter_and_hides_no_newer_version(administrator, api):
    screen = Screen(administrator, "/policy").fills(hold_days="")
    api.put("policy", HOLD_TEA)
    assert "Enter how many days a held write waits" in screen.presses("Preview the").text

    screen.fills(hold_days="7").presses("Preview the").presses("Save as version")
    assert "Someone saved version 1" in screen.text
