from django.apps import AppConfig


class OutcomesConfig(AppConfig):
    name = "memoryadmin.outcomes"

    def ready(self) -> None:
        from memoryadmin.outcomes import receivers  # noqa: F401
