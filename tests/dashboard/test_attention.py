"""What the overview says that each role must do."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from memoryadmin.stores.commands.models import StoreReplica
from tests.cast import EMAIL, PLANTED, Member, text_of
from tests.privacy.asking import request_deletion, request_of
from tests.spans import Run

pytestmark = pytest.mark.django_db(transaction=True)


def told(member):
    return [text_of(link).strip() for link in re.findall('<p class="need.*?</a>', member.opens())]


@pytest.fixture
def officer(project, exporter):
    exporter.export(Run("ann").writes("k", "Likes tea"))
    return Member(project, "privacy_officer")


def test_only_a_reviewer_is_told_of_a_held_write(exporter, worker, reviewer, officer):
    exporter.export(Run("bob").calls("read_email", {}, EMAIL).writes("k", PLANTED))
    worker.sweeps()
    assert "1 write waits for review" in told(reviewer)
    assert told(officer) == []


def test_a_request_is_listed_until_its_task_by_hand_is_done(api, worker, officer, reviewer):
    route = f"privacy-requests/{request_deletion(api, 'ann')}"
    worker.sweeps()
    assert api.get(route)["state"] == "in_stores"
    assert "A request for deletion waits for you" in told(officer)
    assert told(reviewer) == []

    [task] = api.get(route)["waiting_for"]
    api.post(f"commands/{task['id']}/attest")
    assert told(officer) == []


@pytest.mark.parametrize(("age", "trouble"), [(40, "is due soon"), (46, "is overdue")])
def test_a_request_near_its_deadline_is_listed(api, officer, age, trouble):
    received = str(timezone.now().date() - timedelta(days=age))
    request_of(api, "deletion", "ann", law="ccpa", received_on=received)
    assert told(officer) == [f"A request for deletion {trouble}"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("web-1:/srv/agent/notes.db", "in notes.db on web-1"),
        ("web-1: in memory of process 7 (7f3a)", "that an agent on web-1 keeps in memory"),
        ("eu", "named “eu”"),
        ("shared", ""),
    ],
)
def test_a_copy_is_named_in_words(name, words):
    assert StoreReplica(name=name).whereabouts == words
