"""Each form that previews and then confirms, used without JavaScript."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

import pytest
from django.conf import settings
from django.utils import timezone

from tests.privacy.test_portal import Visitor
from tests.screen import Screen
from tests.spans import Run

LAST_WEEK = str(timezone.now().date() - timedelta(days=7))


class Case(NamedTuple):
    template: str
    page: str
    typed: dict
    preview: str
    changed: dict
    confirm: str
    saved: Callable[[Any], list]
    upload: str = ""


def request_case(name, value, saved):
    typed = {"subject": "ann", "type": "deletion"}
    page = "privacy/requests.html", "/privacy"
    return Case(*page, typed, "Look up", {name: value}, "Erase for good", saved)


def of_requests(name):
    return lambda project: [str(getattr(row, name)) for row in project.privacy_requests.all()]


CASES = {
    "a rule's days": Case(
        "retention/rules.html",
        "/retention",
        {"amount": "90"},
        "Preview",
        {"amount": "180"},
        "Turn this rule on",
        lambda project: [str(rule.amount) for rule in project.retention_rules.all()],
    ),
    "a correction's text": Case(
        "repairs/new_repair.html",
        "/findings/repairs/new?subject=ann&action=correct",
        {"text": "Lives in Faro"},
        "Preview",
        {"text": "Lives in Braga"},
        "Correct",
        lambda project: [command.payload["edit"] for command in project.commands.all()],
    ),
    "a request's type": request_case("type", "access", of_requests("type")),
    "a request's date": request_case("received_on", LAST_WEEK, of_requests("received_on")),
    "a request's law": request_case("law", "ccpa", of_requests("law")),
    "a request's person": request_case(
        "subject", "bob", lambda project: [row.named[1] for row in project.privacy_requests.all()]
    ),
    "a list's type": Case(
        "privacy/list.html",
        "/privacy",
        {"type": "deletion"},
        "Preview",
        {"type": "access"},
        "Open these requests",
        of_requests("type"),
        upload="id\nann\n",
    ),
    "a policy": Case(
        "review/policy.html",
        "/policy",
        {"hold_days": "7"},
        "Preview the changes",
        {"hold_days": "21"},
        "Save as version",
        lambda project: [str(row.document["hold_days"]) for row in project.policies.all()],
    ),
    "a tool's mapping": Case(
        "traces/map_tool.html",
        "/tools/map",
        {"tool": "jot", "does": "write"},
        "Preview",
        {"does": "delete"},
        "Save",
        lambda project: [row.does for row in project.tool_mappings.all()],
    ),
    "a connection's place": Case(
        "connections/new.html",
        "/stores/new?system=directory",
        {"store_name": "files", "root": "/srv/b"},
        "Connect and test",
        {"root": "/srv/c"},
        "Replace the connection",
        lambda project: [
            root
            for row in project.connectors.filter(store__name="files")
            if (root := row.settings["root"]) != "/srv/a"
        ],
    ),
    "a mask": Case(
        "traces/masking.html",
        "/masking",
        {"label": "pin", "regex": "pin[0-9]+"},
        "Try",
        {"regex": "code[0-9]+"},
        "Add",
        lambda project: [row.regex for row in project.mask_patterns.all()],
    ),
}
each_form = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def _world(exporter, api, settings):
    settings.ALLOWED_PATHS = ["/srv"]  # no worker runs, so nothing is opened
    api.post(
        "connections", {"name": "files", "system": "directory", "settings": {"root": "/srv/a"}}
    )
    exporter.export(Run("ann").writes("k", "Lives in Porto"), Run("bob").writes("j", "Likes jazz"))


def previewing(member, case):
    screen = Screen(member, case.page)
    if case.upload:
        screen.uploads(case.upload).presses("Preview")
    return screen.fills(**case.typed).presses(case.preview)


def confirm_buttons(screen):
    return [(f, b) for f in screen.forms for b in f.buttons if b.get("name") == "previewed"]


@each_form
def test_a_change_after_the_preview_gives_a_new_preview_and_then_counts(
    case, administrator, project
):
    screen = previewing(administrator, case).fills(**case.changed).presses(case.confirm)
    assert case.saved(project) == []
    assert "changed since the preview" in screen.text

    [(_, button)] = confirm_buttons(screen)
    screen.presses(button["text"])
    assert case.saved(project) == [*case.changed.values()]


@each_form
def test_enter_in_a_field_only_previews(case, administrator, project):
    screen = previewing(administrator, case)
    [(form, _)] = screen.offers(case.confirm)
    screen.presses(form.buttons[0]["text"])
    assert case.saved(project) == []
    screen.presses(case.confirm)
    assert len(case.saved(project)) == 1


def test_every_template_with_a_preview_is_walked_here():
    [folder] = settings.TEMPLATES[0]["DIRS"]
    previews = re.compile(r'name="previewed"|as_hidden|<button[^>]*>(Preview|Look up|Try|Replay)\b')
    found = {
        str(path.relative_to(folder))
        for path in folder.rglob("*.html")
        if previews.search(path.read_text())
    }
    without_fields = {"repairs/repair.html", "portal/remove.html", "replays/offer.html"}
    assert found == {case.template for case in CASES.values()} | without_fields


def test_a_request_without_a_type_is_not_a_deletion(administrator):
    screen = Screen(administrator, "/privacy").fills(subject="ann").presses("Look up")
    assert "Choose what the person asked for" in screen.text
    assert not screen.offers("Erase for good")


def test_the_default_policy_is_saved_at_the_first_press(administrator):
    screen = Screen(administrator, "/policy?version=0").presses("Save as version")
    assert "Version 1 is in force" in screen.text


def test_a_new_preview_does_not_tick_what_was_unticked(administrator, exporter, project):
    screen = Screen(administrator, "/findings/repairs/new?subject=ann&action=delete")
    screen.fills(ticked=False)
    exporter.export(Run("ann").writes("k", "Lives in Faro"))
    screen.presses("Delete").presses("Delete")
    assert "nothing to do" in screen.text
    assert not project.commands.exists()


def test_the_portal_removes_only_the_text_that_it_showed(api, exporter, project):
    screen = Visitor(api).asks_to_remove(api.memory(subject="ann"))
    exporter.export(Run("ann").writes("k", "Lives in Faro"))
    assert "Lives in Faro" in screen.presses("Yes").text
    assert not project.commands.exists()
    assert "It is being removed" in screen.presses("Yes").text


def test_attesting_all_covers_only_the_tasks_that_were_counted(administrator, api, project):
    everyone = [memory["id"] for memory in api.list("memories")]
    repair = api.post("repairs", {"action": "delete", "memories": everyone})
    screen = Screen(administrator, f"/findings/repairs/{repair['id']}")
    another = project.commands.first()  # as when a store is disconnected meanwhile
    another.pk = None
    another.save()

    screen.presses("I have done all 2")
    assert project.commands.filter(state="pending").count() == 3
    screen.presses("I have done all 3")
    assert project.commands.filter(state="pending").count() == 0
