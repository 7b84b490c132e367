import re
from pathlib import Path

import memoryadmin
from memoryadmin.accounts.actors import Actor
from memoryadmin.audit.log import record
from memoryadmin.audit.wording import ACTIONS


def test_an_entry_reads_as_a_sentence_with_names(administrator, reviewer):
    administrator.submits(f"/members/{reviewer.row.pk}/role", role="privacy_officer")
    administrator.reads("/subjects")

    page = administrator.reads("/audit")

    assert "Changed a member's role member reviewer@shop.example · role: privacy officer" in page
    assert "Viewed people administrator@shop.example" in page
    assert "member.role_changed" not in page


def test_an_action_of_another_version_is_still_readable(project, administrator):
    record("widget.turned_off", Actor.server(project), user="nobody")
    assert "Widget turned off member nobody" in administrator.reads("/audit")


def test_every_action_that_the_source_spells_out_has_its_words():
    source = "".join(path.read_text() for path in Path(memoryadmin.__file__).parent.rglob("*.py"))
    recorded = set(re.findall(r'(?:audit\.record|audit_account)\(\s*"([\w.]+)"', source))
    assert "key.created" in recorded
    assert {action for action in recorded if not action.startswith("viewed.")} <= ACTIONS.keys()
