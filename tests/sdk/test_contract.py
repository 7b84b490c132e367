"""The suite must fail adapters that are wrong. The honest one is the manual's own example."""

import re
from contextlib import nullcontext

import pytest

from memoryadmin_sdk.contract import CASES, Broken, NotApplicable, Rig, run_case
from memoryadmin_sdk.ownership import Ownership
from tests.systems.kit import DOCS

example = {}
exec(re.search(r"```python\n(.*?)```", (DOCS / "adapters.md").read_text(), re.S)[1], example)
Honest = example["Notes"]


class OnlyPretends(Honest):
    def delete(self, address, record_id):
        pass


class OnlyHides(Honest):
    """Its own reads agree with it. Only a look past the adapter shows the lie."""

    def delete(self, address, record_id):
        if text := self.shelves.get(address, {}).pop(record_id, None):
            self.shelves.setdefault("bin", {})[record_id] = text


class ReadsOnePage(Honest):
    seen = None

    def records(self, address):
        self.seen = self.seen or {record.id for record in list(super().records(address))[:20]}
        return [record for record in super().records(address) if record.id in self.seen]


class MatchesByPrefix(Honest):
    def homes_of(self, person):
        return {address for address in self.shelves if address.startswith(person.subject)}


def broken_by(adapter_type):
    def rig(connection):
        shelves = {}
        ownership = Ownership(subject=lambda shelf: shelf, address_for=lambda scope, who: who)
        return nullcontext(
            Rig(adapter=adapter_type(shelves, "notes", ownership), dump=lambda: shelves)
        )

    broken = set()
    for case in CASES:
        try:
            run_case(case, rig)
        except NotApplicable:
            pass
        except Broken:
            broken.add(case.__name__)
    return broken


def test_the_manuals_adapter_keeps_the_contract():
    assert broken_by(Honest) == set()


@pytest.mark.parametrize(
    ("adapter_type", "cases"),
    [
        (OnlyPretends, {"deleting_twice", "quarantine_and_restore", "erasing_spares_bystanders"}),
        (OnlyHides, {"deleting_twice", "erasing_clears_side_tables"}),
        (ReadsOnePage, {"more_records_than_a_page"}),
        (MatchesByPrefix, {"erasing_spares_bystanders"}),
    ],
)
def test_a_faulty_adapter_fails_it(adapter_type, cases):
    assert broken_by(adapter_type) >= cases
