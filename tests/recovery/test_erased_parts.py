"""A restore takes a person's parts out of a shared document again."""

import pytest

from memoryadmin.ledger.models import Memory
from tests.cast import bytes_under
from tests.privacy.asking import request_deletion, settle
from tests.privacy.test_parts_of_a_person import HERS, LUNCH, PRINTER, Team, blamed
from tests.recovery.databases import on_a_new_database
from tests.recovery.test_erasures import everything


@pytest.mark.slow
def test_a_backup_from_before_loses_them_again(
    connection, api, exporter, carry_out, run, backup, journal, tmp_path
):
    api.put("policy", {"rules": [{"name": "All", "verdict": "allow"}]})
    team = Team(connection, tmp_path / "team")
    for user, line in [
        ("bob", LUNCH),
        ("griselda", HERS),
        ("cem", PRINTER),
        ("griselda", "- A canary"),
    ]:
        team.appends(user, line)
    run("backup", backup)
    [referral] = carry_out(request := request_deletion(api, "griselda"), team)["referrals"]
    settle(api, request, "erase_parts", memories=[referral["memory"]])
    assert carry_out(request, team)["state"] == "completed"

    with on_a_new_database(tmp_path / "new"):
        assert "Erasures applied again: 1." in run("restore", backup)

        assert blamed(api) == [(LUNCH, "bob"), (PRINTER, "cem")]
        left = everything(tmp_path / "new")
        assert [word for word in ("canary", "griselda") if word in left] == []
        stale = {"store": "team", "user": "bob", "content": f"{LUNCH}\n{HERS}\n{PRINTER}\n"}
        place = Memory.objects.values("address", "record_id").get()
        assert exporter.post("gate", stale | place)["verdict"] == "block"
    assert not any(word in bytes_under(journal) for word in (b"canary", b"griselda", b"memory.md"))
