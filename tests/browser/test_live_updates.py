import pytest
from playwright.sync_api import expect

from tests.spans import Run, request_of

pytestmark = pytest.mark.browser

POLLING = """([address, inner]) => {
  const panel = Object.assign(document.createElement("div"), {id: "polled", innerHTML: inner});
  const asked = {get: address, trigger: "every 100ms", select: "#polled", swap: "outerHTML"};
  for (const name in asked) panel.setAttribute(`hx-${name}`, asked[name]);
  document.querySelector("main").append(panel);
  htmx.process(panel);
}"""
PANEL = '<details><summary>More</summary>{}</details><input aria-label="Note" list="people">'


def test_a_live_update_keeps_what_was_typed_and_opened(server, page):
    page.goto(server.start().sign_in_link)
    with server.client(server.printed["MEMORYADMIN_KEY"]) as agent:
        body = request_of(Run("ann-lee").writes("k", "Likes tea").spans).SerializeToString()
        page.get_by_role("searchbox").fill("half a wo")
        agent.post("/v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"})
    expect(page.get_by_text("What needs you")).to_be_visible()  # the empty overview has filled
    expect(page.get_by_role("searchbox")).to_have_value("half a wo")

    waiting = []
    page.route("**/polled", lambda route: waiting.append(route))
    page.evaluate(POLLING, ["/polled", PANEL.format("old")])

    def answer():
        while not waiting:
            page.wait_for_timeout(50)
        waiting.pop().fulfill(body=f'<div id="polled">{PANEL.format("new")}</div>')

    page.get_by_text("More").click()
    page.get_by_label("Note").focus()
    answer()
    expect(page.locator("#people option")).to_have_attribute("value", "ann-lee")
    while not waiting:  # the next poll shows that the first answer was handled
        page.wait_for_timeout(50)
    expect(page.locator("#polled details")).to_contain_text("old")

    page.get_by_label("Note").blur()
    answer()
    expect(page.locator("#polled details[open]")).to_contain_text("new")
