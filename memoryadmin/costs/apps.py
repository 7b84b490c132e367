from django.apps import AppConfig


class CostsConfig(AppConfig):
    name = "memoryadmin.costs"

    def ready(self) -> None:
        from memoryadmin.costs import receivers  # noqa: F401
