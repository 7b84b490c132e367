import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_journal"),
        ("findings", "0002_occurrence_parts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "act",
                    models.CharField(
                        choices=[
                            ("open", "reopened the finding"),
                            ("resolved", "resolved the finding"),
                            ("ignored", "ignored the finding"),
                            ("snoozed", "snoozed the finding"),
                            ("acknowledged", "acknowledged the finding"),
                            ("assigned", "assigned the finding to"),
                            ("commented", "commented"),
                        ],
                        max_length=20,
                    ),
                ),
                ("by", models.CharField(max_length=40)),
                ("at", models.DateTimeField(auto_now_add=True)),
                ("text", models.TextField(default="")),
            ],
        ),
        migrations.AddField(
            model_name="finding",
            name="acknowledged_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="finding",
            name="assignee",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="snoozed_until",
            field=models.DateTimeField(help_text="Until then, it is ignored.", null=True),
        ),
        migrations.AlterField(
            model_name="finding",
            name="changed_at",
            field=models.DateTimeField(
                default=django.utils.timezone.now, help_text="Of its state."
            ),
        ),
        migrations.AddIndex(
            model_name="finding",
            index=models.Index(
                condition=models.Q(("snoozed_until__isnull", False)),
                fields=["snoozed_until"],
                name="snoozed_findings",
            ),
        ),
        migrations.AddField(
            model_name="activity",
            name="finding",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="activity",
                to="findings.finding",
            ),
        ),
    ]
