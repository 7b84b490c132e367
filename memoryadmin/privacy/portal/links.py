"""How a person gets in. We keep only digests of links and cookies."""

from datetime import datetime, timedelta

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.accounts.tokens import new_token, token_digest
from memoryadmin.audit import log as audit
from memoryadmin.core.links import absolute_url
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.ancestry import Person
from memoryadmin.ledger.tombstones import subject_digest
from memoryadmin.notifications.mail import send_later
from memoryadmin.privacy.id_resolution import person_named, resolve
from memoryadmin.privacy.models import Visit

LINK_LIFE, VISIT_LIFE = timedelta(minutes=15), timedelta(hours=1)
EMAILS_AN_HOUR = 3  # to one address


def mint_link(subject: str, *, tenant: str | None = None, actor: Actor) -> tuple[str, datetime]:
    """Its path, and when it expires. The caller vouches for whom it goes to."""
    actor.require(Permission.PRIVACY)
    with write_lock(actor.project_id):
        return _mint(person_named(subject, tenant, actor=actor), actor)


def email_link(project: Project, address: str) -> None:
    """If the address is someone's id or alias. The caller's answer must be the same either way."""
    with write_lock(project.pk):
        recent = project.visits.filter(by_email=True, created_at__gt=timezone.now() - VISIT_LIFE)
        people = {row.person.canonical for row in resolve(project, address, None).subjects}
        paths = [
            _mint(person, Actor.person(project), by_email=True)[0]
            for person in sorted(people)[:10]
            if recent.filter(digest=subject_digest(project, person)).count() < EMAILS_AN_HOUR
        ]
        if paths:
            named = {"name": project.name}
            title = _("See what the assistant at %(name)s remembers about you") % named
            opening = _(
                "Open this link to see, edit or delete what the assistant at %(name)s remembers "
                "about you:"
            )
            several = [_("Your address has several accounts. Each link opens one of them.")]
            note = _(
                "Each link works once, within 15 minutes. Do not forward it: whoever opens it can "
                "see and delete your data. If you did not ask for it, you can ignore this email."
            )
            lines = [opening % named, *map(absolute_url, paths), *several * (len(paths) > 1), note]
            send_later(project, address, title, "\n\n".join(lines))


def unused(project: Project, token: str) -> Visit | None:
    return _find(project, token, has_begun=False)


def begun(project: Project, cookie: str) -> Visit | None:
    return _find(project, cookie, has_begun=True)


def begin_visit(project: Project, token: str) -> str | None:
    """Spends the link. Returns the visit's cookie."""
    with write_lock(project.pk):
        if visit := unused(project, token):
            cookie = new_token()
            visit.token, visit.has_begun = token_digest(cookie), True
            visit.expires_at = timezone.now() + VISIT_LIFE
            visit.save()
            audit.record("portal.entered", Actor.person(project), visit=visit.pk)
            return cookie
    return None


def _find(project: Project, token: str, *, has_begun: bool) -> Visit | None:
    live = project.visits.filter(has_begun=has_begun, expires_at__gt=timezone.now())
    return live.filter(token=token_digest(token)).first()


def _mint(person: Person, actor: Actor, *, by_email: bool = False) -> tuple[str, datetime]:
    project, token = actor.project, new_token()
    visit = project.visits.create(
        token=token_digest(token),
        named=person,
        digest=subject_digest(project, person.canonical),
        by_email=by_email,
        expires_at=timezone.now() + LINK_LIFE,
    )
    audit.record("portal.linked", actor, visit=visit.pk)
    return reverse("portal-enter", args=[project.slug, token]), visit.expires_at
