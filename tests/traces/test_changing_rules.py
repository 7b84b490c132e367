import html
import re

import pytest

from tests.spans import Run

JOT = {"tool": "jot", "does": "write", "content_path": "arguments.line"}


@pytest.fixture
def mapping(exporter, api, worker):
    made = api.post("tool-mappings", JOT)
    exporter.export(Run().calls("jot", {"line": "Likes tea"}, "Saved"))
    worker.sweeps()
    return made["id"]


def hidden(page, name):
    return html.unescape(re.search(f'name="{name}" value="([^"]*)"', page)[1])


def test_removing_a_mapping_asks_first(mapping, administrator):
    assert 'data-confirm="Remove the mapping of jot? Memories' in administrator.opens("/tools")


def test_a_mapping_stays_while_a_task_rests_on_it(mapping, api, administrator, worker):
    repair = api.post("repairs", {"action": "quarantine", "memory": api.memory()["id"]})
    remove = f"/tool-mappings/{mapping}/remove"

    page = administrator.submits(remove)
    assert "Do or withdraw the task first" in page
    assert "Remove the mapping" not in page
    api.post("tool-mappings", {"tool": "jot", "does": "nothing"}, expect=409)

    api.post(f"repairs/{repair['id']}/attest")
    assert "Mapping removed" in administrator.submits(remove)
    worker.sweeps()
    assert api.list("memories") == []
    page = administrator.reads(f"/findings/repairs/{repair['id']}")
    assert "Likes tea This is no longer listed as a memory." in page


def test_a_mapping_that_changed_meanwhile_is_not_overwritten(mapping, api, administrator):
    mine = JOT | {"content_path": "arguments.text"}
    page = administrator.opens("/tools/map", **mine)
    api.post("tool-mappings", {"tool": "jot", "does": "delete", "content_path": ""})

    form = {name: hidden(page, name) for name in ("seen", "previewed")}

    assert "the mapping of jot changed" in administrator.submits("/tools/map", **mine, **form)
    assert api.list("tool-mappings")[0]["does"] == "delete"


def test_a_pattern_that_changed_meanwhile_is_not_overwritten(mapping, api, administrator):
    seen = hidden(administrator.opens("/stores"), "seen")
    api.post("store-patterns", {"pattern": "u-*", "store": "theirs"})

    page = administrator.submits("/store-patterns", pattern="u-*", store="mine", seen=seen)

    assert "changed from nothing to “u-* as theirs”" in page


def test_a_schedule_that_changed_meanwhile_is_not_overwritten(exporter, administrator, project):
    exporter.post("commands/lease", {"store": "notes", "copy": "one"})
    store = f"/stores/{project.stores.get().pk}"
    seen = hidden(administrator.opens(store), "seen")
    assert "Schedule saved" in administrator.submits(f"{store}/schedule", hours=1, seen=seen)

    page = administrator.submits(f"{store}/schedule", hours=24, seen=seen)

    assert "from “Only when asked” to “Every hour”" in page
