from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_pending_work"),
    ]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="kind",
            field=models.CharField(
                choices=[
                    ("record", "Record a batch of spans"),
                    ("reopen", "Open the inbox again, once it is empty"),
                    ("rescan", "Find the traces that a changed rule affects"),
                    ("reread", "Read a trace again"),
                    ("tidy", "Remove the stores that a changed rule has left empty"),
                    ("analyse", "Analyse a trace"),
                    ("compare", "Compare a person's memories with the application's record"),
                    ("purge", "Wipe erased bytes from the database's files"),
                ],
                max_length=20,
            ),
        ),
        migrations.RunSQL(
            [
                "UPDATE jobs_job SET kind = 'reopen' WHERE kind = 'record' AND target IS NOT NULL",
                "UPDATE jobs_job SET kind = 'tidy' WHERE kind = 'reread' AND target IS NULL",
            ]
        ),
    ]
