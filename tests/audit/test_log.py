import pytest

from memoryadmin.audit.log import head
from memoryadmin.audit.models import Entry, Head


@pytest.fixture
def entries(api):
    for name in "abc":
        api.post("keys", {"name": name, "role": "agent"})
    return Entry.objects.all()


def test_an_untouched_chain_verifies(api, entries, administrator):
    assert api.get("audit/chain") == {"first_broken_entry": None, "fault": None}
    assert "All 5 entries are intact" in administrator.reads("/audit", verify=1)


def test_an_altered_entry_is_named(api, entries):
    entries.filter(number=3).update(actor="user:99")
    assert api.get("audit/chain") == {"first_broken_entry": 3, "fault": "altered"}


def test_a_removed_entry_is_named(entries, administrator):
    entries.filter(number=4).delete()
    assert "entry 4 is missing" in administrator.reads("/audit", verify=1)


def test_the_page_opens_whatever_an_entry_was_altered_to(entries, administrator):
    entries.filter(number=2).update(actor="somebody")
    assert "entry 2 was altered" in administrator.reads("/audit", verify=1)


@pytest.mark.parametrize("first_cut", [1, 4, 5])
def test_a_cut_off_end_is_named_even_after_more_is_written(api, entries, first_cut):
    entries.filter(number__gte=first_cut).delete()
    expected = {"first_broken_entry": first_cut, "fault": "missing"}
    assert api.get("audit/chain") == expected
    api.post("keys", {"name": "d", "role": "agent"})
    assert api.get("audit/chain") == expected


def test_a_last_entry_that_was_hashed_again_is_named(api, entries):
    last = entries.get(number=5)
    last.actor = "server"
    last.hash = last.hash_after(entries.get(number=4).hash)
    last.save()
    assert api.get("audit/chain") == {"first_broken_entry": 5, "fault": "altered"}


def test_the_head_is_the_latest_entry(project, entries):
    assert head(project.pk) == (5, entries.get(number=5).hash)
    assert head(project.pk + 1) == (0, "")


def test_a_lost_head_is_noticed_and_stops_no_change(project, api, entries):
    Head.objects.all().delete()
    assert api.get("audit/chain")["fault"] == "altered"
    api.post("keys", {"name": "d", "role": "agent"})
    assert head(project.pk)[0] == 6
