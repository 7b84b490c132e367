import csv
import io

import pytest

from tests.spans import Run


@pytest.mark.parametrize(
    ("page", "column", "cells"),
    [
        ("/decisions?q=ship", "Tool", ["ship"]),
        ("/threads?q=ann", "Thread", ["t1"]),
        ("/findings/repairs?", "Action", ["delete"]),
        ("/findings/repairs?", "By", ["key “admin”"]),
        ("/findings/repairs?", "Waiting", ["1"]),
        ("/subjects?", "Active memories", ["1"]),
        ("/quality?", "By", ["All", "Release", "Store", "Week"]),
        ("/findings/repairs/{repair}?", "Kind", ["delete"]),
        ("/stores?q=not", "Store", ["notes"]),
        ("/stores?q=not", "Control", ["observed"]),
        ("/stores/{store}/tasks?waiting=1", "State", ["pending"]),
        ("/subjects/{ann}/knowledge?since=2000-01-01T00:00", "Text", ["Likes jazz"]),
        ("/tools?", "Tool", ["look", "ship"]),
        ("/tools?list=mappings", "Tool", ["look"]),
        ("/masking?", "Label", ["pin"]),
        ("/coverage?", "Gap", ["user"]),
        ("/imports?", "File", []),
    ],
)
def test_each_list_exports_its_own_rows(analysed, api, administrator, project, page, column, cells):
    ann = Run(thread="t1").writes("k", "Likes tea").writes("j", "Likes jazz")
    analysed(ann.calls("ship", {}, "Sent"), Run(None, thread="t2", says="Hi").calls("look", {}, ""))
    api.post("tool-mappings", {"tool": "look", "does": "nothing"})
    api.post("mask-patterns", {"label": "pin", "regex": "pin[0-9]+"})
    repair = api.post("repairs", {"action": "delete", "memory": api.memory(q="tea")["id"]})
    ids = {"store": project.stores.get().pk, "ann": project.subjects.get().pk}
    address = administrator.base + page.format(repair=repair["id"], **ids)

    exported = administrator.client.get(f"{address}&export=csv").getvalue().decode("utf-8-sig")

    assert sorted(row[column] for row in csv.DictReader(io.StringIO(exported))) == cells
    assert not cells or b"export=csv" in administrator.client.get(address).content
