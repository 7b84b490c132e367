from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from memoryadmin.accounts.backends import may_sign_in_locally
from memoryadmin.accounts.models import User
from memoryadmin.accounts.sign_in import installation_owner, mint_sign_in_path
from memoryadmin.core.links import last_url
from memoryadmin.operations.server.schema import migrate


class Command(BaseCommand):
    help = "Print a one-time sign-in link, for the owner or for a member who lost their password."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--email", help="whom the link signs in (default: the owner)")
        parser.add_argument("--url", help="the server's address (default: where it last started)")

    def handle(self, *, email: str | None, url: str | None, **_: Any) -> str:
        migrate()
        user = User.objects.filter(email=email.lower()).first() if email else installation_owner()
        if user is None:
            raise CommandError(f"Nobody has signed up as {email}. Invite them from a project.")
        if not may_sign_in_locally(user):
            raise CommandError(f"{user.email} must use company sign-in, so a link would not work.")
        if not email:  # on standard error, so that a script still reads only the link
            self.stderr.write(
                f"This link signs in as the owner, {user.email}, who administers every project. "
                "For a member's link, add --email ADDRESS.",
                style_func=str,
            )
        return (url or last_url()).rstrip("/") + mint_sign_in_path(user)
