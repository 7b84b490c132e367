"""A memory that a prompt quoted was a `Quotation`. It is now a read, marked as inferred."""

from typing import Any

from django.db import migrations

# A run whose spans have expired has no span left for the read to point at.
USES = """
INSERT INTO ledger_event (
    project_id, trace_id, span_id, position, at, op, outcome, store_id, address, record_id,
    content, layer, scope, kind, write_id, call_id, named_subject, subject_guess, service,
    shows_nothing, user_id, subject_id, subject_inferred, memory_id, echo)
SELECT t.project_id, t.id,
    coalesce((SELECT min(s.span_id) FROM ledger_span s WHERE s.trace_id = t.id), ''),
    0, q.at, 'read', 'inferred', m.store_id, m.address, m.record_id,
    CASE WHEN m.version_at < q.at THEN m.content END, m.layer, m.scope, '', '', '', '', '',
    t.service, FALSE, t.user_id, m.subject_id, m.subject_inferred, m.uid, FALSE
FROM investigate_quotation q
JOIN ledger_trace t ON t.id = q.trace_id
JOIN ledger_memory m ON m.uid = q.memory_id
"""
COUNTS = """
UPDATE ledger_memory SET
    use_count = use_count + (SELECT count(*) FROM investigate_quotation WHERE memory_id = uid),
    last_used_at = (SELECT max(at) FROM ledger_event WHERE memory_id = uid AND op = 'read'),
    baseline = NULL
WHERE uid IN (SELECT memory_id FROM investigate_quotation)
"""


def check_now(_: object, editor: Any) -> None:
    """PostgreSQL alters no table while its foreign keys wait to be checked."""
    editor.connection.check_constraints(["ledger_store"])


class Migration(migrations.Migration):
    dependencies = [
        ("investigate", "0002_findings_and_repairs_move_out"),
        ("ledger", "0004_origins_and_twins"),
    ]

    operations = [
        migrations.RunSQL([USES, COUNTS]),
        migrations.RunPython(check_now),
        migrations.DeleteModel(name="Quotation"),
    ]
