from typing import Any

from django.core.management import BaseCommand, CommandError

from memoryadmin.provenance import meaning


class Command(BaseCommand):
    help = "Download the gate's model, to MEMORYADMIN_MODEL if that names a folder."
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        try:
            if meaning.named_folder() != "off" and not meaning.is_present():
                meaning.fetch()
        except Exception as error:
            raise CommandError(f"{meaning.REPOSITORY} could not be fetched: {error}") from None
        self.stdout.write(str(meaning.folder()))
