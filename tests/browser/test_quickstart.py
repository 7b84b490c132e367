"""docs/quickstart.md, step by step in Chromium, on the database and broker of the environment."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.running import RunningServer, eventually
from tests.server.test_package import CHECKOUT, install, wheel

pytestmark = pytest.mark.package


def from_a_clone(directory):
    """`make run`, which installs and then starts with the demo."""
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, directory / "clone"], check=True)
    return ["sh", "-c", f'shift; exec make -C "{directory}/clone" run ARGS="$*"', "sh"], []


def from_the_wheel(directory):
    return [install(directory / "venv", f"{wheel(directory)}[demo]") / "memoryadmin"], ["--demo"]


def as_the_reviewer(page):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Project").get_by_role("link", name="Review").click()
    with page.expect_navigation():
        page.keyboard.press("s")
    first = page.url

    def approved():  # a key that is pressed at once is ignored
        page.keyboard.press("a")
        page.wait_for_timeout(1500)
        return page.url != first

    eventually(approved)
    page.goto(first)
    expect(page.get_by_role("heading", name="Approved")).to_be_visible()


def as_the_operator(page):
    def finds_the_refund():
        page.keyboard.press("/")
        page.get_by_role("searchbox", name="Search everything").fill("7731")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page.get_by_role("link", name="issue_refund").count()

    eventually(finds_the_refund)
    page.get_by_role("link", name="issue_refund").click()
    page.get_by_role("link", name="Where it came from").first.click()
    expect(page.locator("#radius")).to_contain_text("19 d ago. 1 memory derives from it")
    page.get_by_role("link", name="Quarantine or repair").click()
    page.get_by_role("button", name="Quarantine the selected").click()
    expect(page.get_by_text("2 confirmed by the store")).to_be_visible()


def as_the_person(page):
    page.get_by_role("navigation", name="Project").get_by_role("link", name="People").click()
    page.get_by_role("link", name="bruno-costa").click()
    page.get_by_role("button", name="Make a portal link").click()
    page.goto(re.search(r"http://[^\s<\"]+/enter/[\w-]+", page.content())[0])

    def tap(name):
        with page.expect_navigation():
            page.get_by_role("button", name=name).or_(
                page.get_by_role("link", name=name)
            ).first.click()

    tap("Continue")
    tap("Edit")
    page.get_by_role("textbox").first.fill("Likes green tea")
    for name in ("Save", "Remove", "Yes, remove it"):
        tap(name)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all this").click()
    assert "bruno-costa" in download.value.path().read_text()
    tap("Delete everything")
    tap("Yes, delete everything")
    eventually(lambda: page.reload() and page.get_by_text("Done.").count())
    expect(page.get_by_text("then checked that none is left").first).to_be_visible()


@pytest.mark.parametrize("source", [from_a_clone, from_the_wheel])
def test_the_three_scenarios(source, page, tmp_path):
    program, arguments = source(tmp_path)
    with RunningServer(tmp_path / "home", program) as server:
        server.environment.pop("PYTHONPATH", None)
        try:
            page.goto(server.start(*arguments, patience=900).sign_in_link)
            as_the_reviewer(page)
            as_the_operator(page)
            as_the_person(page)
        finally:
            page.goto("about:blank")
            server.kill()  # make passes no interrupt on
