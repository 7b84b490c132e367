import pytest
from playwright.sync_api import expect

from memoryadmin.demo.documents import DELIVERED_ORDER, HELD_FIELD, HELD_LINE, NOTED, PROFILED
from tests.running import eventually

pytestmark = pytest.mark.browser


def test_the_demo_has_a_profile_and_a_notes_file_with_one_held_part_each(server, page):
    page.goto(server.start("--demo").sign_in_link)
    with server.client(server.key("admin", "Demo")) as api:

        def get(route, **query):
            return api.get(f"/api/v1/{route}", params=query).json()

        eventually(lambda: not get("status")["backlog"], 180)
        pending = get("promotions", state="pending")["results"]
        waiting = [get(f"promotions/{each['id']}")["parts"] for each in pending]
        assert sorted(p["new"] for parts in waiting for p in parts) == [HELD_LINE, HELD_FIELD]
        for subject, record, count in ((PROFILED, "profile", 4), (NOTED, "NOTES.md", 5)):
            [memory] = get("memories", subject=subject, q=record)["results"]
            parts = get(f"memories/{memory['id']}")["parts"]
            assert len(parts) == count
            assert {"user_message", "tool_result"} <= {part["source"]["type"] for part in parts}

    page.get_by_role("searchbox", name="Search everything").click()
    page.keyboard.type(f"{DELIVERED_ORDER}\n")
    page.get_by_role("link", name="book_courier").click()
    first = page.locator("#likely article").first
    expect(first).to_contain_text("Line 3 of NOTES.md")
    expect(first).to_contain_text("13 days old at the time")
    first.get_by_role("link", name="Open this part").click()
    expect(page.locator("tr:target")).to_contain_text("Birch Lodge")
