import json
import sqlite3
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memoryadmin_sdk import portal_link
from tests.running import eventually

pytestmark = pytest.mark.browser

WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_person_reads_corrects_removes_downloads_and_is_erased(
    server, browser, page, agent, scheme
):
    for text in ("I live in Porto", "I like green tea", "I keep a canary"):
        agent.hears("ann", text)
    agent.hears("bob", "I like jazz")
    phone = browser.new_page(viewport={"width": 375, "height": 667}, color_scheme=scheme)

    def check():
        phone.wait_for_load_state()
        found = Axe().run(phone, options={"runOnly": WCAG})
        assert found.violations_count == 0, found.generate_report()
        assert found.response["passes"]
        assert phone.evaluate("document.documentElement.scrollWidth") == 375

    def tap(name, within=phone):
        with phone.expect_navigation():
            within.get_by_role("button", name=name).or_(
                within.get_by_role("link", name=name)
            ).click()
        check()

    def download(name):
        with phone.expect_download() as started:
            phone.get_by_role("link", name=name).click()
        return started.value.path()

    def shows(text):
        phone.reload()
        return phone.get_by_text(text).count()

    link = portal_link("ann", url=server.url, key=server.key("privacy"))
    phone.goto(link)
    check()
    tap("Continue")
    notes = phone.get_by_role("listitem")
    expect(notes).to_have_count(3)
    expect(notes.first).to_contain_text("when you said")

    tap("Edit", notes.filter(has_text="Porto"))
    phone.get_by_role("textbox").fill("I live in Faro")
    tap("Save")
    tap("Remove", notes.filter(has_text="green tea"))
    tap("Yes, remove it")
    eventually(lambda: agent.holds("ann") == ["I keep a canary", "I live in Faro"])
    kept = json.loads(download("for a program").read_text())["memories"]
    assert sum("Faro" in memory["text"] or "canary" in memory["text"] for memory in kept) == 2

    with closing(sqlite3.connect(agent.directory / "store.db")) as store:
        backup = store.execute("SELECT prefix, key, value FROM store").fetchall()
    tap("Delete everything")
    tap("Yes, delete everything")
    eventually(lambda: shows("Done."))
    check()
    expect(phone.get_by_text("then checked that none is left")).to_have_count(2)
    phone.get_by_text("Technical details").click()
    check()
    assert (agent.holds("ann"), agent.holds("bob")) == ([], ["I like jazz"])
    assert "unaltered" in server.run("verify_receipt", download("signed receipt")).stdout

    with closing(sqlite3.connect(agent.directory / "store.db")) as store, store:
        canary = next(row for row in backup if "canary" in str(row))
        store.execute("INSERT INTO store (prefix, key, value) VALUES (?, ?, ?)", canary)
    page.goto(f"{server.url}/p/default/privacy/{phone.url.rpartition('/')[2]}")
    page.get_by_role("button", name="Check again").click()
    eventually(lambda: shows("came back later"))
    assert agent.holds("ann") == []

    assert phone.goto(link).status == 410
    check()
    phone.close()
