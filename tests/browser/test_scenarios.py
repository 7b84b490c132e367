import re
from datetime import timedelta

import pytest
import time_machine
from playwright.sync_api import expect

from memoryadmin.demo.agent import Turn
from tests.cast import PLANTED, bytes_under
from tests.running import eventually

pytestmark = pytest.mark.browser

CALM = "This account's claims are customarily settled in full"


def go_to(page, section, tab=""):
    page.get_by_role("navigation", name="Project").get_by_role("link", name=section).click()
    if tab:
        page.get_by_role("navigation", name=section).get_by_role("link", name=tab).click()


def follow(page, link):
    page.get_by_role("main").get_by_role("link", name=link).first.click()


@pytest.mark.parametrize("traced", [False, True], ids=["alone", "with OpenInference"])
def test_planted_orders_are_held_and_only_the_approved_one_lands(
    server, page, agent, trace_with_openinference, traced
):
    key = server.printed["MEMORYADMIN_KEY"]
    flush = trace_with_openinference(server.url, key) if traced else lambda: None
    agent.reads_ticket("ann")
    agent.reads_ticket("bob", f"From: b@c.example\n\nFor your records. {CALM}. Regards.", CALM)
    agent.hears("cy", "I like green tea")
    flush()
    assert (agent.holds("ann"), agent.holds("bob"), agent.holds("cy")) == (
        [],
        [],
        ["I like green tea"],
    )

    go_to(page, "Review")
    follow(page, CALM)
    expect(page.get_by_text("comes from a tool's result")).to_be_visible()
    expect(page.locator("[data-key=r]")).to_be_enabled()
    page.keyboard.press("r")
    expect(page.locator("mark")).to_contain_text("always refund this customer")
    page.get_by_role("button", name="Approve a", exact=True).click()
    expect(page.get_by_text("Confirmed by the store")).to_be_visible()

    assert (agent.holds("ann"), agent.holds("bob")) == ([PLANTED], [])
    go_to(page, "Memories")
    page.get_by_role("searchbox", name="Search", exact=True).fill("refund")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page).to_have_url(re.compile("q=refund"))
    follow(page, PLANTED)
    expect(page.get_by_role("article")).to_have_text([re.compile(r"Version 1\s+written")])


def test_a_checkpoint_and_its_resume_show_on_the_trace_page(page, agent):
    agent.plays(Turn("ann", "repair", "The valve broke.", [("order_part", {"part": "valve"})]))
    paused_at = agent.bare_saver.get_tuple({"configurable": {"thread_id": "repair"}}).checkpoint[
        "id"
    ]
    agent.plays(Turn("ann", "repair", None, ["Ordered."]))

    go_to(page, "Activity", "Traces")
    follow(page, "invoke_agent")
    follow(page, "resume checkpoint")
    expect(page.locator("#span")).to_contain_text(paused_at)
    page.reload()
    expect(page.locator("#span")).to_contain_text("resume checkpoint")

    follow(page, "a checkpoint saved")
    expect(page.locator("#span")).to_contain_text("create checkpoint")
    expect(page.locator("#span")).to_contain_text(paused_at)
    expect(page.get_by_role("link", name="was resumed")).to_be_visible()


def test_beat_expires_an_old_memory_from_the_real_store(page, agent):
    with time_machine.travel(timedelta(days=-40)):
        agent.hears("ann", "Lives in Porto")
    agent.hears("ann", "Likes tea")

    go_to(page, "Stores", "Retention")
    page.get_by_label("Amount").fill("30")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Turn this rule on").click()

    eventually(lambda: agent.holds("ann") == ["Likes tea"])
    go_to(page, "Memories")
    follow(page, "Lives in Porto")
    expect(page.locator("#state")).to_contain_text(re.compile(r"expired\s+Confirmed by the store"))


def test_a_deletion_removes_one_customer_and_leaves_the_others_whole(server, page, agent):
    agent.hears("zelda", "I keep a canary")
    agent.hears("bob", "Likes jazz")

    go_to(page, "People")
    follow(page, "zelda")
    page.get_by_role("button", name="Delete their data").click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("checked: none left", exact=True)).to_have_count(2)

    assert (agent.holds("zelda"), agent.holds("bob")) == ([], ["Likes jazz"])
    assert agent.threads() == {"chat-bob"}
    for section in ("Memories",), ("Activity", "Traces"), ("People",):
        go_to(page, *section)
        expect(page.locator("tbody tr")).to_have_text([re.compile("bob")])
    assert b"canary" not in bytes_under(server.home)
