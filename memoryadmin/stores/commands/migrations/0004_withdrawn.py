from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("commands", "0003_store_replica")]

    operations = [
        migrations.AlterField(
            model_name="command",
            name="state",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("done", "Done"),
                    ("overtaken", "Overtaken"),
                    ("attested", "Attested"),
                    ("withdrawn", "Withdrawn"),
                ],
                default="pending",
                max_length=20,
            ),
        )
    ]
