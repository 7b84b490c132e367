from django.apps import AppConfig
from django.db.models.signals import post_migrate


class DatabaseConfig(AppConfig):
    name = "memoryadmin.database"

    def ready(self) -> None:
        post_migrate.connect(install, sender=self)


def install(**_: object) -> None:
    """After every migration, since SQLite drops triggers when Django rebuilds a table."""
    from memoryadmin.database import planning, rollups, search

    search.install_indexes()
    rollups.install_triggers()
    planning.state_statistics()
