from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("review", "0002_parts")]

    operations = [
        migrations.AddField(
            model_name="promotion",
            name="steps",
            field=models.JSONField(help_text="What reviewers did. See `steps`.", null=True),
        ),
    ]
