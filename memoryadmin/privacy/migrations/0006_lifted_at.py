from typing import Any

from django.db import migrations, models


def date_earlier_liftings(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    requests = apps.get_model("privacy", "PrivacyRequest").objects.using(database)
    entries = apps.get_model("audit", "Entry").objects.using(database)
    for project in set(requests.filter(type="restriction").values_list("project", flat=True)):
        for entry in entries.filter(project_id=project, action="restriction.lifted"):
            requests.filter(uid=entry.ids["request"]).update(lifted_at=entry.at)


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial"), ("privacy", "0005_plain_labels")]

    operations = [
        migrations.AddField(
            model_name="privacyrequest",
            name="lifted_at",
            field=models.DateTimeField(help_text="When its restriction was lifted.", null=True),
        ),
        migrations.RunPython(date_earlier_liftings, migrations.RunPython.noop),
    ]
