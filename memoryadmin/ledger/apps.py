from django.apps import AppConfig
from django.db.models.signals import post_migrate

from memoryadmin.database.search import install_index


class LedgerConfig(AppConfig):
    name = "memoryadmin.ledger"

    def ready(self) -> None:
        post_migrate.connect(install_index, sender=self)
