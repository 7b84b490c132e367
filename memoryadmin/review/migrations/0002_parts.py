from typing import Any

from django.db import migrations, models


def mark_rejections(apps: Any, editor: Any) -> None:
    promotions = apps.get_model("review", "Promotion").objects.using(editor.connection.alias)
    promotions.filter(state="rejected").update(rejects=True)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_journal"),
        ("ledger", "0003_baselines_and_no_flags"),
        ("review", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="judgement",
            name="blind",
            field=models.BooleanField(
                db_default=False, help_text="The gate was shown no conversation."
            ),
        ),
        migrations.AddField(
            model_name="judgement",
            name="parts",
            field=models.JSONField(
                help_text="Each change to a document, with its evidence.", null=True
            ),
        ),
        migrations.AddField(
            model_name="promotion",
            name="parts",
            field=models.JSONField(
                default=list, help_text="Of a document, each `HeldPart` that waits."
            ),
        ),
        migrations.AddField(
            model_name="promotion",
            name="rejects",
            field=models.BooleanField(default=False, help_text="All or part of it was rejected."),
        ),
        migrations.AddIndex(
            model_name="promotion",
            index=models.Index(
                condition=models.Q(("rejects", True)), fields=["project", "id"], name="rejections"
            ),
        ),
        migrations.RunPython(mark_rejections, migrations.RunPython.noop),
    ]
