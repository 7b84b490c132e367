from django.db import connection

from memoryadmin.database import rollups
from memoryadmin.database.models import Total
from memoryadmin.database.totals import total, totals_by
from tests.privacy.asking import request_deletion
from tests.spans import Run


def kept():
    rows = Total.objects.exclude(count=0, size=0)
    return sorted(rows.values_list("name", "day", "store_id", "label", "count", "size"))


def test_totals_equal_a_recount_whatever_happened_to_the_rows(agent, exporter, api, worker):
    agent.hears("ann", "I like green tea")
    agent.reads_ticket("bob")
    late = Run("cy", days_ago=3).writes("k", "Has a cat").recalls("k", "Has a cat")
    for span in reversed(late.spans):
        exporter.export(span)
    exporter.export(Run("cy").writes("k", "Has two cats"))
    [held] = api.list("promotions", state="pending")
    api.post(f"promotions/{held['id']}/reject")
    request_deletion(api, "ann")
    for _ in range(3):
        worker.sweeps()
        agent.attends()

    assert totals_by("label", api.row.project_id, "memories") == {"active": 1, "rejected": 1}
    assert len({row[0] for row in kept()}) > 10
    before = kept()
    rollups.recount()
    assert kept() == before


def test_a_table_whose_triggers_are_lost_is_counted_again(transactional_db, project, exporter):
    exporter.export(Run("ann"))
    drop = "DROP TRIGGER {}" if connection.vendor == "sqlite" else "DROP FUNCTION {} CASCADE"
    with connection.cursor() as cursor:
        for name in rollups._triggers_on("ledger_subject"):
            cursor.execute(drop.format(name))
    exporter.export(Run("bob"))
    assert total(project.pk, "subjects") == 1

    rollups.install_triggers()
    exporter.export(Run("cy"))
    assert total(project.pk, "subjects") == 3
