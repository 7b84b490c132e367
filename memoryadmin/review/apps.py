from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "memoryadmin.review"

    def ready(self) -> None:
        from memoryadmin.review import receivers  # noqa: F401
