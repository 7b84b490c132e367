import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_journal"),
        ("ledger", "0003_baselines_and_no_flags"),
    ]

    operations = [
        migrations.AddField(
            model_name="store",
            name="merged_into",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="twins",
                to="ledger.store",
            ),
        ),
        migrations.AddField(
            model_name="trace",
            name="origin",
            field=models.JSONField(
                help_text="Of background work. See `observations.Origin`.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("origin__isnull", False), ("user", None)),
                fields=["project", "started_at"],
                name="unjoined_background_work",
            ),
        ),
    ]
