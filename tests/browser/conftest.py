import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cast import Agent

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "Put chromium on PATH, or set CHROMIUM to its location."
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=offline)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a refused resource or a broken content policy."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def agent(server, page, tmp_path):
    """A running server, its owner signed in, and a governed agent with its background thread."""
    page.goto(server.start().sign_in_link)
    agent = Agent(server.url, server.printed["MEMORYADMIN_KEY"], tmp_path / "agent", interval=0.2)
    yield agent
    agent.close()
