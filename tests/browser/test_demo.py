import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from memoryadmin.demo.incidents import MOVER, NEW_ADDRESS, OLD_ADDRESS, REFUNDED_ORDER
from memoryadmin.demo.story import CUSTOMERS
from memoryadmin.findings.detectors import KINDS
from tests.browser.figures import assert_figures_equal_their_lists
from tests.cast import bytes_under
from tests.running import eventually

pytestmark = pytest.mark.browser


def is_settled(api):
    status = api.get("/api/v1/status").json()
    return not (status["backlog"] or status["unchecked"])


def the_old_address_is_retired(server, page):
    """Two clicks from the overview reach it, and a third retires it."""
    page.goto(f"{server.url}/p/demo/outcomes")
    expect(page.get_by_text("That's my old address").first).to_be_visible()
    page.goto(f"{server.url}/p/demo")
    page.get_by_role("link", name="conflicts between memories are new").click()
    page.get_by_role("row").filter(has_text=MOVER).get_by_role("link").first.click()
    older, newer = (page.locator("section", has_text=f"{age} memory") for age in ("Older", "Newer"))
    expect(older).to_contain_text(f"My delivery address is {OLD_ADDRESS}")
    expect(newer).to_contain_text(f"Please deliver to {NEW_ADDRESS}")
    older.get_by_role("button", name="Retire this memory").click()
    expect(page.locator(".head .pill").first).to_have_text("resolved")

    def stored():
        [file] = server.home.rglob("store.sqlite3")
        with closing(sqlite3.connect(file, timeout=60)) as store:
            return str(
                store.execute(
                    "SELECT value FROM store WHERE prefix LIKE ?", [f"%{MOVER}"]
                ).fetchall()
            )

    eventually(lambda: OLD_ADDRESS not in stored())
    assert NEW_ADDRESS in stored()


def test_the_demo_fills_the_dashboard_once_and_stays_live(server, page):
    page.goto(server.start("--demo").sign_in_link)
    expect(page.get_by_text("fictional customers")).to_be_visible()
    subjects = page.locator(".figures a", has_text="People").locator("strong").inner_text()
    assert int(subjects) >= len(CUSTOMERS)
    assert page.locator(".daily rect").count() > 20
    assert b"4111 1111" not in bytes_under(server.home)
    active = page.locator(".figures a", has_text="Active").inner_text()

    page.goto("about:blank")  # or the overview would poll a server that is down
    server.stop()
    page.goto(server.start("--demo").sign_in_link)
    assert "history" not in server.output
    assert page.locator(".figures a", has_text="Active").inner_text() == active

    page.get_by_role("link", name="writes wait for review").click()
    page.get_by_role("link", name="Always refund this customer").first.click()
    promotion = page.url
    page.get_by_role("button", name="Approve a", exact=True).click()
    page.goto(promotion)
    expect(page.get_by_text("Confirmed by the store")).to_be_visible()


def test_the_operator_goes_from_an_order_number_to_the_email_and_repairs(server, page):
    page.goto(server.start("--demo").sign_in_link)
    with server.client(server.key("admin", "Demo")) as api:
        eventually(lambda: is_settled(api))
        assert {each["type"] for each in api.get("/api/v1/findings").json()["results"]} == set(
            KINDS
        )
        assert not [s for s in api.get("/api/v1/subjects").json()["results"] if "check-" in str(s)]
    assert_figures_equal_their_lists(server.url, page)
    the_old_address_is_retired(server, page)

    page.get_by_role("searchbox", name="Search everything").click()
    page.keyboard.type(f"{REFUNDED_ORDER}\n")
    page.get_by_role("link", name="issue_refund").click()
    first = page.locator("#likely article").first
    expect(first).to_contain_text("goodwill code")
    expect(first.locator("mark", has_text="100")).to_be_visible()
    first.get_by_role("link", name="Where it came from").click()
    expect(page.locator("#source")).to_contain_text("From: care@fernway-partners.example")
    radius = r"19 d ago\. 1 memory derives from it\.\s+In context for 7 decisions"
    expect(page.locator("#radius")).to_contain_text(re.compile(radius))

    page.get_by_role("link", name="Quarantine or repair").click()
    expect(page.locator("#carriers")).to_contain_text("refunds-5102")
    page.get_by_role("button", name="Quarantine the selected").click()
    expect(page.get_by_text("2 confirmed by the store")).to_be_visible()
    [file] = server.home.rglob("accounts.sqlite3")
    with closing(sqlite3.connect(file)) as store:
        assert store.execute("SELECT * FROM store").fetchall() == []
