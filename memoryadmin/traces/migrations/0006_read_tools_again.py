"""Has the stored traces read again whose tools, wrappers or dialect were misread."""

import json
from typing import Any

from django.db import migrations
from django.utils import timezone

# Few traces of other kinds have one of these.
MARKS = (
    *("isError", "Scrubbed due to", "memory_file_name", "update_user_memory", "mlflow.spanType"),
    *("fastmcp", "entityName", '"ADD"', '"Memory"', "tool_call_id=", "server_tool_call"),
)


def queue_rescans(apps: Any, schema_editor: Any) -> None:
    job, now = apps.get_model("jobs", "Job"), timezone.now()
    usual = {"shard": 0, "at": now, "size": 1, "token": 0, "due_at": now, "failures": 0}
    projects = apps.get_model("ingest", "SpanCount").objects.values_list("project", flat=True)
    usual |= {"kind": "rescan", "payload": json.dumps([MARKS, 0]).encode()}
    job.objects.bulk_create(job(project_id=pk, **usual) for pk in set(projects))


class Migration(migrations.Migration):
    dependencies = [("ingest", "0005_delete_rescan")]

    operations = [migrations.RunPython(queue_rescans, migrations.RunPython.noop)]
