"""The privacy officer's pages, and what the person is told meanwhile."""

import csv
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from memoryadmin.privacy import signatures
from memoryadmin.privacy.remainders import Remainder, for_the_person, ownerless_line
from tests.cast import Member, text_of
from tests.privacy.asking import request_deletion, request_of, settle
from tests.privacy.test_portal import HOME, Visitor
from tests.screen import Screen
from tests.spans import Run

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def officer(project):
    return Member(project, "privacy_officer")


@pytest.fixture
def ann(exporter, api):
    """The address of her page. Her store is only observed."""
    exporter.export(Run("ann").writes("k", "Likes tea"))
    return f"/subjects/{api.list('subjects')[0]['id']}"


def days_ago(days):
    return timezone.now().date() - timedelta(days=days)


def their_page(request):
    return text_of(Client().get(f"{HOME}/requests/{request}").text)


def exported(member, page):
    response = member.client.get(member.base + page, {"export": "csv"})
    return list(csv.DictReader(response.getvalue().decode("utf-8-sig").splitlines()))


def test_a_reload_places_no_second_hold(officer, ann, project):
    response = officer.client.post("/p/shop/privacy/holds", {"matter": "Case 7", "subject": "ann"})
    assert response.url == "/p/shop/privacy/holds"
    assert "The hold is in place" in officer.reads("/privacy/holds")
    assert [(row["Matter"], row["Person"]) for row in exported(officer, "/privacy/holds")] == [
        ("Case 7", "ann")
    ]


def test_a_refused_hold_keeps_what_was_typed(officer, ann, project):
    screen = Screen(officer, "/privacy/holds").fills(matter="Case 7", subject="ann", store="notes")
    assert "not both" in screen.presses("Place the hold").text
    screen.fills(subject="").presses("Place the hold")
    assert list(project.holds.values_list("matter", "store__name")) == [("Case 7", "notes")]


def test_a_portal_link_is_made_and_shown_once(officer, ann, project):
    screen = Screen(officer, ann).presses("Make a portal link")
    [link] = re.findall(r"http://\S+/enter/\S+", screen.text)

    assert screen.url == officer.base + ann
    assert "/enter/" not in officer.opens(ann)
    assert (project.visits.count(), Client().post(link).url) == (1, HOME)


def test_a_list_of_requests_ends_on_a_page_that_is_safe_to_reload(officer, ann):
    screen = Screen(officer, "/privacy").uploads("id,type\nann,access\n").presses("Preview")
    assert screen.presses("Open these requests").url == "/p/shop/privacy"


def test_asking_for_a_link_by_email_redirects(project, settings):
    settings.EMAIL_SERVER = {"host": "mail.example"}
    sent = Client().post(f"{HOME}/ask", {"email": "ann@shop.example"}).url
    assert "we have sent it a link" in Client().get(sent).text


def test_an_officer_starts_a_deletion_from_a_persons_page(officer, reviewer, ann, api):
    Screen(officer, ann).presses("Delete their data").presses("Erase for good")

    assert [(r["type"], r["state"]) for r in api.list("privacy-requests")] == [
        ("deletion", "received")
    ]
    assert "Open privacy request: Deletion" in officer.reads(ann)
    assert not re.search("Delete their data|Open privacy request", reviewer.reads(ann))


def test_a_deletion_that_must_be_done_by_hand_waits_for_a_member(officer, ann, api, carry_out):
    request = carry_out(request_deletion(api, "ann"))

    assert (request["state"], request["waits_for_a_member"]) == ("in_stores", True)
    for page in ("/privacy", f"/privacy/{request['id']}"):
        told = officer.reads(page)
        assert ("Waiting for a member" in told, "Waiting for stores" in told) == (True, False)
    assert "waiting for a member of our staff" in their_page(request["id"])
    assert "minute" not in their_page(request["id"])


@pytest.mark.parametrize(("age", "late"), [(45, 0), (48, 3)])
def test_a_late_answer_is_marked_late(officer, api, carry_out, age, late):
    request = request_of(api, "access", "ann", law="ccpa", received_on=days_ago(age))
    assert ("We should have answered by" in their_page(request)) == bool(late)

    assert carry_out(request)["days_late"] == late

    for page in ("/privacy", f"/privacy/{request}"):
        assert ("answered 3 days late" in officer.reads(page)) == bool(late)
    assert ("This answer is late" in their_page(request)) == bool(late)
    [row] = exported(officer, "/privacy")
    assert (row["Person"], row["Days late"]) == ("ann", str(late))


def test_a_stale_page_does_not_overwrite_the_law(officer, api):
    request = request_deletion(api, "ann", identity="unverified")
    screen = Screen(officer, f"/privacy/{request}").fills(received_on=days_ago(3))
    settle(api, request, "amend", law="ccpa")

    assert "the law changed from “GDPR” to “CCPA”" in screen.presses("Save the law").text
    assert api.get(f"privacy-requests/{request}")["law"] == "ccpa"


def test_a_stale_approval_does_not_skip_the_persons_copy(officer, ann, api, carry_out):
    request_of(api, "access", "ann")
    request = request_deletion(api, "ann", identity="unverified")
    screen = Screen(officer, f"/privacy/{request}")
    settle(api, request, "approve")
    carry_out(request)

    assert "Nothing was done" in screen.presses("Approve").text
    assert carry_out(request)["state"] == "copy_first"


def test_stale_options_are_refused(administrator, api):
    screen = Screen(administrator, "/privacy/options")
    api.put("privacy-options", {"law": "gdpr", "requires_approval": True})

    assert "from “off” to “on”" in screen.presses("Save").text
    assert api.get("privacy-options")["requires_approval"]


def test_the_receipt_keeps_its_jargon_under_technical_details(ann, erase_observed):
    request = erase_observed("ann")
    plain, _, technical = their_page(request["id"]).partition("Technical details")

    assert "We also removed your notes and conversations from our own records" in plain
    assert not re.search(r"(?i)store|ledger|trace|span|hash|thread|index|\dT\d", plain)
    receipt = request["receipt"]
    assert all(line in technical for line in [receipt["ledger"]["checked"], *receipt["remaining"]])


def test_an_officer_reads_the_receipts_results_in_words(officer, ann, erase_observed):
    told = officer.reads(f"/privacy/{erase_observed('ann')['id']}")
    assert "notes on a member's word" in told
    assert "memoryadmin's records erased Removed 1 memory" in told


def test_a_receipt_in_earlier_words_is_shown_and_downloaded_as_signed(ann, erase_observed, project):
    request = erase_observed("ann")
    earlier = [
        "Records with no known subject: 1,200 memories and 0 threads. They were not touched.",
        "A line of some other release.",
    ]
    body = {name: value for name, value in request["receipt"].items() if name != "signature"}
    receipt = signatures.sign(body | {"remaining": earlier}, project)
    project.privacy_requests.update(receipt=receipt)

    plain = their_page(request["id"]).partition("Technical details")[0]

    assert "do not say whom they are about. We left those. A line of some other release." in plain
    assert Client().get(f"{HOME}/requests/{request['id']}?receipt").json() == receipt


def test_every_line_of_a_receipt_has_words_for_the_person():
    lines = [each.line(1200, 3) for each in Remainder]
    assert for_the_person(lines) == [each.value[1] for each in Remainder]
    line = ownerless_line(3, 1)
    assert line == "We did not delete 3 memories and 1 thread whose owner is unknown."
    assert for_the_person([line]) == [Remainder.OWNERLESS.value[1]]


def test_the_portal_offers_no_change_that_a_hold_would_refuse(ann, api):
    visitor, memory = Visitor(api), api.memory()["id"]
    assert "Edit Remove" in visitor.reads()
    api.post("holds", {"matter": "Case 7", "subject": "ann"})

    page, refusal = (
        visitor.reads(),
        visitor.submits(f"/memories/{memory}/correct", text="Likes gin"),
    )

    assert "Edit Remove" not in page
    assert all(
        "keep this note as it is" in text and "legal" not in text for text in (page, refusal)
    )


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("Card 4242 4242 4242 4242", "contain a card number"),
        ("password=Tr0ub4dor&3xQ", "contain a password"),
        (" ", "It is empty"),
        ("tea " * 3000, "too long"),
    ],
    ids=["card", "password", "empty", "long"],
)
def test_each_refused_edit_has_its_own_message(ann, api, typed, told):
    assert told in Visitor(api).submits(f"/memories/{api.memory()['id']}/correct", text=typed)


@pytest.mark.usefixtures("told")
def test_a_notice_opens_its_request(api, project):
    request = request_deletion(api, "ann", identity="unverified")
    [notice] = project.deliveries.all()
    assert notice.text.startswith("A request to delete a person's data needs a member's approval")
    assert notice.path == f"/p/shop/privacy/{request}"


def test_every_page_says_that_a_restriction_was_lifted(officer, ann, api, carry_out):
    request = api.post("privacy-requests", {"type": "restriction", "subject": "ann"})["id"]
    carry_out(request)

    told = Screen(officer, f"/privacy/{request}").presses("Lift the restriction").text

    assert "This restriction was lifted on" in told
    assert "Lifted on" in officer.reads("/privacy")
    plain = their_page(request).partition("Technical details")[0]
    assert "We lifted this restriction on" in plain and "Your data is kept" not in plain
    assert api.get(f"privacy-requests/{request}")["lifted_at"]


def test_enter_in_a_reason_does_only_what_its_label_says(officer, ann, api):
    asked = {"type": "deletion", "subject": "ann", "identity": "unverified"}
    screen = Screen(officer, f"/privacy/{api.post('privacy-requests', asked)['id']}")
    assert {
        control["id"]: [button["value"] for button in form.buttons]
        for form in screen.forms
        for control in form.controls
        if control.get("name") == "reason"
    } == {"extension": ["extend"], "refusal": ["refuse"]}
