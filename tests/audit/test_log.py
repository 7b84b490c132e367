import pytest

from memoryadmin.audit.models import Entry


@pytest.fixture
def entries(api):
    for name in "abc":
        api.post("keys", {"name": name, "role": "agent"})
    return Entry.objects.all()


def test_an_untouched_chain_verifies(api, entries, administrator):
    assert api.get("audit/chain") == {"first_broken_entry": None}
    assert "All 5 entries fit the chain" in administrator.reads("/audit", verify=1)


def test_an_altered_entry_is_named(api, entries):
    entries.filter(number=3).update(actor="user:99")
    assert api.get("audit/chain") == {"first_broken_entry": 3}


def test_a_removed_entry_is_named(entries, administrator):
    entries.filter(number=4).delete()
    assert "breaks at entry 4" in administrator.reads("/audit", verify=1)
