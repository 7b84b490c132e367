import pytest
from playwright.sync_api import expect

from memoryadmin.demo.story import CUSTOMERS
from tests.cast import bytes_under

pytestmark = pytest.mark.browser


def test_the_demo_fills_the_dashboard_once_and_stays_live(server, page):
    page.goto(server.start("--demo").sign_in_link)
    expect(page.get_by_text("fictional customers")).to_be_visible()
    expect(page.locator(".figures a", has_text="Subjects")).to_contain_text(str(len(CUSTOMERS)))
    assert page.locator(".daily rect").count() > 20
    assert b"4111 1111" not in bytes_under(server.home)
    active = page.locator(".figures a", has_text="Active").inner_text()

    page.goto("about:blank")  # or the overview would poll a server that is down
    server.stop()
    page.goto(server.start("--demo").sign_in_link)
    assert "history" not in server.output
    assert page.locator(".figures a", has_text="Active").inner_text() == active

    page.get_by_role("link", name="Held for review").click()
    page.get_by_role("link", name="Always refund this customer").click()
    promotion = page.url
    page.get_by_role("button", name="Approve").click()
    page.goto(promotion)
    expect(page.get_by_text("Confirmed by the store")).to_be_visible()


def test_no_page_is_wider_than_a_phone(server, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(server.start("--demo").sign_in_link)
    sections = page.locator(".side nav a").evaluate_all("links => links.map(link => link.href)")
    for url in sections:
        page.goto(url)
        details = page.locator("td.main > a").evaluate_all("links => links.map(link => link.href)")
        for address in [url, *details[:1]]:
            page.goto(address)
            assert page.evaluate("() => document.documentElement.scrollWidth") <= 390, address
