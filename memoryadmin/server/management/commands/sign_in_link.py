from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from memoryadmin.accounts.models import User
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from memoryadmin.server.schema import migrate


class Command(BaseCommand):
    help = "Print a one-time sign-in link, for the owner or for a member who lost their password."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--email", help="default: the installation's owner")
        parser.add_argument(
            "--url",
            default=settings.PUBLIC_URL or "http://127.0.0.1:8000",
            help="the server's address (default: %(default)s)",
        )

    def handle(self, *, email: str | None, url: str, **_: Any) -> str:
        migrate()
        user = User.objects.filter(email=email.lower()).first() if email else installation_owner()
        if user is None:
            raise CommandError(f"Nobody has signed up as {email}. Invite them from a project.")
        return url.rstrip("/") + mint_sign_in_path(user)
