import csv
import html
import re
from datetime import timedelta

import pytest
import time_machine

from tests.connections.conftest import connected, settles, table  # noqa: F401
from tests.screen import Screen


def exported(member, **query):
    response = member.client.get(f"{member.base}/retention", query | {"export": "csv"})
    return list(csv.DictReader(response.getvalue().decode("utf-8-sig").splitlines()))


@pytest.fixture
def old_rows(table, connected):  # noqa: F811
    """Found by an inventory: 53 with the store's own date, and one with none."""
    table.gains(*((f"k{n}", "ann", f"Shelf {n}.") for n in range(53)), at="2020-01-01")
    table.gains(("undated", "ann", "No date"), at=None)
    connected()


@pytest.mark.usefixtures("old_rows")
def test_a_preview_leads_to_every_row_and_shows_the_date_that_it_goes_by(administrator):
    screen = Screen(administrator, "/retention").fills(amount="30").presses("Preview")

    assert "would delete 53 memories now. It skips 1 memory with no date at all" in screen.text
    assert (screen.text.count("by the store's own date"), "unknown" in screen.text) == (50, False)
    first = administrator.client.get(screen.url).text
    rest = administrator.client.get(
        f"{administrator.base}/retention"
        + html.unescape(re.search(r'"next" href="(.*?)"', first)[1])
    )
    assert len(set(re.findall(r"Shelf \d+", first + rest.text))) == 53
    rows = exported(administrator, limit="age", amount=30)
    assert [row["Last written"][:10] for row in rows] == ["2020-01-01"] * 53


@pytest.mark.usefixtures("old_rows")
def test_the_notice_of_a_paused_run_opens_what_it_would_delete(
    project, api, worker, administrator, reviewer
):
    project.channels.create(name="Ops", kind="email", address="o@x.example", topics=["retention"])
    rule = api.post("retention-rules", {"limit": "age", "amount": 30})["id"]
    worker.sweeps()
    page = project.deliveries.get().path.removeprefix(administrator.base)
    [run] = api.list("retention-runs")

    assert len(exported(reviewer, run=run["id"])) == len(exported(reviewer, rule=rule)) == 53
    assert not Screen(reviewer, page).offers("Delete them")
    screen = Screen(administrator, page)
    assert ("53 of the 54 memories" in screen.text, screen.text.count("Shelf ")) == (True, 50)

    screen.presses("Delete them")
    worker.sweeps()
    assert "Deletions" in Screen(reviewer, page).text
    assert [row["Task"] for row in exported(reviewer, run=run["id"])] == ["delete"] * 53
    assert [len(exported(reviewer, list=name)) for name in ("runs", "rules", "doubted")] == [
        1,
        1,
        0,
    ]
    assert "Maximum age in days: 30" in reviewer.reads("/retention", list="runs")


def test_a_preview_of_threads_lists_each_once(agent, reviewer):
    with time_machine.travel(timedelta(days=-40)):
        agent.hears("ann", "Likes tea")
        agent.hears("bob", "Likes jazz")

    assert "would delete 2 threads now" in reviewer.reads("/retention", limit="idle", amount=30)
    rows = exported(reviewer, limit="idle", amount=30)
    assert sorted(row["Thread"] for row in rows) == sorted(agent.threads())


def test_a_stale_page_does_not_overwrite_the_periods(administrator, api):
    screen = Screen(administrator, "/retention").fills(history_days="100")
    api.put("own-data", {"span_days": 90, "history_days": 365})

    assert "changed from “30” to “90”" in screen.presses("Save the periods").text
    assert api.get("own-data")["span_days"] == 90


@pytest.mark.parametrize("query", [{"run": "x"}, {"rule": "9" * 30}, {"run": "7"}])
def test_an_unknown_run_or_rule_is_not_found(reviewer, query):
    assert reviewer.client.get(f"{reviewer.base}/retention", query).status_code == 404
