from typing import Any

from django.core.management import BaseCommand, CommandError

from memoryadmin.findings.meaning import files as pair_model
from memoryadmin.provenance import embeddings


class Command(BaseCommand):
    help = (
        "Download the gate's model and the pair model, to MEMORYADMIN_MODEL and "
        "MEMORYADMIN_PAIR_MODEL if those name folders."
    )
    requires_system_checks = []

    def handle(self, **_: Any) -> None:
        try:
            if embeddings.named_folder() != "off" and not embeddings.is_present():
                embeddings.fetch()
        except Exception as error:
            raise CommandError(f"{embeddings.REPOSITORY} could not be fetched: {error}") from None
        self.stdout.write(str(embeddings.folder()))
        try:
            pair_model.fetch()
        except Exception as error:  # the gate can do without, and a worker tries again
            self.stderr.write(f"{pair_model.REPOSITORY} could not be fetched: {error}")
