import json

import pytest
from playwright.sync_api import expect

from tests.spans import Run, as_otlp_json, request_of

pytestmark = pytest.mark.browser


def test_onboarding_turns_green_by_itself(server, page):
    page.goto(server.start().sign_in_link)
    page.get_by_role("main").get_by_role("link", name="Connect an agent").click()
    expect(page.get_by_text("Waiting for the first span")).to_be_visible()

    with server.client(server.printed["MEMORYADMIN_KEY"]) as exporter:
        body = request_of(Run().spans).SerializeToString()
        exporter.post(
            "/v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"}
        )

    expect(page.get_by_text("Connected: 1 span")).to_be_visible()


def test_a_file_is_uploaded_and_its_own_tool_mapped(server, page):
    run = Run().calls("jot_note", {"line": "Likes green tea", "mood": "calm"}, '{"ref": "r1"}')
    file = {"name": "run.json", "mimeType": "application/json"}
    page.goto(server.start().sign_in_link)

    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_label("Files").set_input_files(
        file | {"buffer": json.dumps(as_otlp_json(run.spans)).encode()}
    )
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("imported", exact=True)).to_be_visible()

    page.get_by_role("link", name="Tools", exact=True).click()
    page.get_by_role("link", name="Map jot_note").click()
    expect(page.locator("#preview")).to_contain_text("no text found")
    page.get_by_label("Where the text is").fill("arguments.line")
    expect(page.locator("#preview")).to_contain_text("write Likes green tea")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Still reading")).to_be_hidden()

    page.get_by_role("link", name="Memories", exact=True).click()
    expect(page.get_by_role("link", name="Likes green tea")).to_be_visible()
