from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_journal"),
        ("ledger", "0004_origins_and_twins"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="release",
            field=models.TextField(help_text="Its span's `service.version`.", null=True),
        ),
        migrations.AddField(
            model_name="memory",
            name="release",
            field=models.TextField(help_text="The one that wrote its current version.", null=True),
        ),
        migrations.AddField(
            model_name="memory",
            name="support",
            field=models.CharField(help_text="See `words.Support`.", max_length=20, null=True),
        ),
        migrations.AddField(
            model_name="memory",
            name="unchecked",
            field=models.SmallIntegerField(
                help_text="The `words.Check` that it awaits.", null=True
            ),
        ),
        migrations.AddField(
            model_name="memory",
            name="compared_at",
            field=models.DateTimeField(help_text="The last version that was compared.", null=True),
        ),
        migrations.AddField(
            model_name="trace",
            name="release",
            field=models.TextField(help_text="`service.version`.", null=True),
        ),
        migrations.RunSQL(
            "UPDATE ledger_memory SET unchecked = 1 "
            "WHERE state = 'active' AND layer = 'long_term' AND content != ''",
            migrations.RunSQL.noop,
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("unchecked__isnull", False)),
                fields=["project", "unchecked", "id"],
                name="unchecked",
            ),
        ),
    ]
