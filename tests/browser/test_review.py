import pytest
from playwright.sync_api import expect

from tests.running import eventually

pytestmark = pytest.mark.browser

THINGS = "kayak ladder violin mirror saddle helmet kettle tripod blanket lantern".split()  # noqa: SIM905
PLACES = "Bergen Lisbon Quito".split()  # noqa: SIM905


def test_forty_promotions_are_cleared_without_the_mouse(server, page, agent):
    with server.client(server.key("admin")) as api:
        rules = [{"name": "Everything", "verdict": "hold"}]
        api.put("/api/v1/policy", json={"rules": rules}).raise_for_status()
    plain = [f"Owns {thing} in {place}" for thing in THINGS for place in PLACES][:25]
    agent.bare_store.put(("memories", "ann"), "home", {"content": "Lives in Porto"})
    for number, text in enumerate([*plain, "Needs an edit"]):
        agent.store.put(("memories", "ann"), str(number), {"content": text})
    agent.store.put(("memories", "ann"), "home", {"content": "Lives in Faro"})
    agent.bare_store.put(("memories", "ann"), "home", {"content": "Lives in Braga"})
    agent.hears("bob", "Bob Reyes is away all of March", shared=True)
    for number in range(12):
        agent.store.put(("memories", "cy"), str(number), {"content": f"Send invoice {number} away"})

    def press(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)

    page.goto(f"{server.url}/p/default/review")
    press("s")
    expect(page.get_by_text("1 of 40 waiting")).to_be_visible()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Approve for fewer people")
    page.keyboard.press("Escape")

    screens = 0
    while page.get_by_role("heading", name="Should the agent").count():
        text, screens = page.locator("#proposed").inner_text(), screens + 1
        expect(page.locator("[data-key=a]")).to_be_enabled()
        if text.startswith("Send invoice"):
            press("R")
        elif text.startswith("Bob"):
            press("n", "Enter")
        elif text == "Needs an edit":
            page.keyboard.press("e")
            page.keyboard.press("Control+a")
            page.keyboard.type("Was edited")
            press("Control+Enter")
        else:
            press("r" if "Quito" in text else "a")

    approved = [text for text in plain if "Quito" not in text]
    wanted = sorted([*approved, "Was edited", "Lives in Braga"])
    eventually(lambda: agent.holds("ann") == wanted and agent.holds("bob"))
    assert screens == 29
    assert (agent.holds("bob"), agent.holds("cy")) == (["Bob Reyes is away all of March"], [])
    assert agent.bare_store.search(("playbook",)) == []


@pytest.mark.parametrize("device", ["keyboard", "mouse"])
def test_a_double_tap_decides_only_the_promotion_that_was_read(server, page, agent, device):
    with server.client(server.key("admin")) as api:
        rules = [{"name": "Everything", "verdict": "hold"}]
        api.put("/api/v1/policy", json={"rules": rules}).raise_for_status()
    for text in ("Owns a kayak", "Lives in Bergen"):
        agent.store.put(("memories", "ann"), text, {"content": text})
    approve = page.locator("[data-key=a]")

    def tap():
        page.keyboard.press("a") if device == "keyboard" else approve.click(force=True)

    page.clock.install(time=0)
    page.clock.pause_at(3600)  # from here on, time passes only when the test says so
    page.goto(f"{server.url}/p/default/review")
    with page.expect_navigation():
        page.keyboard.press("s")
    read = page.locator("#proposed").inner_text()
    page.clock.run_for(1200)
    with page.expect_navigation():
        tap()
    tap()
    expect(approve).to_be_disabled()

    page.clock.run_for(1200)
    with page.expect_navigation():
        page.keyboard.press("r")
    expect(page.get_by_role("heading", name="Rejected")).to_be_visible()
    assert eventually(lambda: agent.holds("ann")) == [read]
