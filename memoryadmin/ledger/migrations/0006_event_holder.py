from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0005_releases_and_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="event",
            name="holder",
            field=models.TextField(help_text="See `observations.MemoryEvent`.", null=True),
        ),
    ]
