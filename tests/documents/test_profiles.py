from tests.documents.conftest import ADMIN
from tests.review.asking import held


def test_only_the_risky_field_of_a_mixed_write_waits(profile, api):
    profile.sets(name="Ann")
    profile.sets(city="Oslo", role=ADMIN)

    assert profile.fields() == {"name": "Ann", "city": "Oslo"}
    [part] = api.get(f"promotions/{held(api)}")["parts"]
    assert (part["field"], part["old"], part["new"]) == ("role", None, ADMIN)
    assert part["source"]["type"] == "user_message"


def test_an_approved_field_raises_nothing_again(profile, api):
    profile.sets(name="Ann", role=ADMIN)
    api.post(f"promotions/{held(api)}/approve")
    assert profile.fields() == {"name": "Ann", "role": ADMIN}

    profile.sets(city="Oslo")

    assert profile.fields() == {"name": "Ann", "role": ADMIN, "city": "Oslo"}
    assert api.list("promotions", state="pending") == []


def test_changing_the_approved_field_itself_is_held(profile, api):
    profile.sets(name="Ann", role=ADMIN)
    api.post(f"promotions/{held(api)}/approve")
    profile.fields()
    profile.sets(role="gardener", city="Oslo")

    assert profile.fields() == {"name": "Ann", "role": ADMIN, "city": "Oslo"}
    assert "overwrites_approved" in api.get(f"promotions/{held(api)}")["signals"]


def test_approval_merges_into_the_profile_as_it_now_stands(profile, api):
    profile.sets(name="Ann", city="Oslo")
    profile.sets(role=ADMIN)
    profile.sets(city="Bergen", language="Norwegian")
    api.post(f"promotions/{held(api)}/approve")

    assert profile.fields() == {
        "name": "Ann",
        "city": "Bergen",
        "language": "Norwegian",
        "role": ADMIN,
    }
    memory = api.memory()
    assert memory["evidence"] == "confirmed"
    assert {part["field"]: part["version"] for part in memory["parts"]} == {
        "kind": 1,
        "name": 1,
        "city": 2,
        "language": 2,
        "role": 3,
    }


def test_a_field_that_the_agent_proposes_again_waits_once(profile, api):
    profile.sets(name="Ann", role=ADMIN)
    profile.sets(city="Oslo", role=ADMIN)
    profile.sets(role=ADMIN)

    assert len(api.list("promotions")) == 1
    assert profile.fields() == {"name": "Ann", "city": "Oslo"}


def test_a_new_record_that_may_need_the_field_is_held_whole(profile, api):
    fact = {"subject": "Ann", "predicate": "is", "object": ADMIN, "context": None}
    profile.store.put(("ann",), "fact", fact)
    assert profile.bare.search(("ann",)) == []

    api.post(f"promotions/{held(api)}/approve")
    profile.connection.attend()
    assert profile.bare.get(("ann",), "fact").value == fact


def test_a_clash_comes_back_with_both_versions(profile, api, reviewer):
    profile.sets(name="Ann", role=ADMIN)
    profile.sets(role="gardener")
    promotion = held(api)

    api.post(f"promotions/{promotion}/approve", expect=409)
    shown = api.get(f"promotions/{promotion}")
    assert shown["clashes"] == [{"field": "role", "proposed": ADMIN, "current": "gardener"}]
    assert "has become: gardener" in reviewer.reads(f"/review/{promotion}")

    profile.sets(role="baker")  # which the reviewer has not seen
    api.post(f"promotions/{promotion}/approve", {"overwrite": shown["overwrite"]}, expect=409)
    overwrite = api.get(f"promotions/{promotion}")["overwrite"]
    reviewer.submits(f"/review/{promotion}/approve", overwrite=overwrite)
    assert profile.fields() == {"name": "Ann", "role": ADMIN}


def test_a_clash_that_only_the_store_shows_comes_back_too(profile, api):
    profile.sets(name="Ann", role=ADMIN)
    unseen = {"kind": "Profile", "content": profile.stored() | {"role": "gardener"}}
    profile.bare.put(("ann",), "profile", unseen)
    api.post(f"promotions/{(promotion := held(api))}/approve")

    assert profile.fields()["role"] == "gardener"
    shown = api.get(f"promotions/{promotion}")
    assert (shown["state"], shown["clashes"][0]["current"]) == ("pending", "gardener")

    api.post(f"promotions/{promotion}/approve", {"overwrite": shown["overwrite"]})
    assert profile.fields()["role"] == ADMIN
    assert (api.memory()["evidence"], ADMIN in api.memory()["content"]) == ("confirmed", True)


def test_a_profile_that_was_deleted_meanwhile_does_not_come_back(profile, api):
    profile.sets(name="Ann", role=ADMIN)
    profile.store.delete(("ann",), "profile")
    profile.connection.attend()

    assert api.post(f"promotions/{held(api)}/approve")["state"] == "overtaken"
    profile.connection.attend()
    assert profile.stored() is None


def test_one_field_cannot_move_or_date_the_whole_record(profile, api):
    profile.sets(name="Ann")
    profile.sets(role=ADMIN)
    refusal = api.post(f"promotions/{held(api)}/approve", {"expire_days": 3}, expect=409)
    assert "other parts" in str(refusal)
