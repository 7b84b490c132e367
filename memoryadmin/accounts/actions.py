"""Changes to projects, members and keys."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.text import slugify

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.departures import end_key, settle_role_change, void_approvals
from memoryadmin.accounts.journal import guards
from memoryadmin.accounts.makers import ItemKind, Makers
from memoryadmin.accounts.models import (
    ApiKey,
    Identity,
    Invitation,
    Member,
    Project,
    SecondFactor,
    SignInLink,
    User,
)
from memoryadmin.accounts.roles import KeyRole, Permission, Role
from memoryadmin.accounts.tokens import new_token, token_digest
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock

INVITATION_LIFETIME = timedelta(days=7)
USUAL_OVERLAP_HOURS, MAX_OVERLAP_HOURS = 24, 720


@transaction.atomic
def create_project(name: str, *, creator: User | None = None, is_demo: bool = False) -> Project:
    slug = slugify(name, allow_unicode=True)
    if not slug or max(len(name), len(slug)) > 80:
        raise Refused("A project's name needs a letter or a digit, and at most 80 characters.")
    if Project.objects.filter(slug=slug).exists():
        raise Refused(f"There is already a project called “{slug}”.")
    project = Project.objects.create(name=name, slug=slug, is_demo=is_demo)
    actor = Actor.of_user(creator, project) if creator else Actor.server(project)
    audit.record("project.created", actor)
    return project


@transaction.atomic
def ensure_project(name: str, *, is_demo: bool = False) -> Project:
    existing = Project.objects.filter(slug=slugify(name, allow_unicode=True)).first()
    return existing or create_project(name, is_demo=is_demo)


def create_key(
    *, name: str, role: str, stores: Sequence[str] = (), token: str = "", actor: Actor
) -> tuple[ApiKey, str]:
    """The key and its token. Only a hash is stored, so the token cannot be shown again."""
    actor.require(Permission.ADMINISTER)
    if stores and role != KeyRole.AGENT:
        raise Refused("Only an agent key can be limited to stores.")
    token = token or new_token(f"ma_{role}_")
    with write_lock(actor.project_id):
        key = actor.project.keys.create(
            name=name, role=role, stores=list(stores), ending=token[-4:], digest=token_digest(token)
        )
        audit.record("key.created", actor, key=key.pk, role=KeyRole(role))
    return key, token


def check_rotatable(key: ApiKey) -> None:
    if key.revoked_at or key.expires_at:
        raise Refused(f"This key was already {'revoked' if key.revoked_at else 'rotated'}.")


def rotate_key(key: ApiKey, *, overlap_hours: int, actor: Actor) -> tuple[ApiKey, str]:
    """A new key with the same rights, and its token. The old one works until the overlap ends."""
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        key.refresh_from_db()
        check_rotatable(key)
        key.expires_at = timezone.now() + timedelta(hours=overlap_hours)
        key.save(update_fields=["expires_at"])
        guards.note_key(key)
        new, token = create_key(name=key.name, role=key.role, stores=key.stores, actor=actor)
        audit.record("key.rotated", actor, key=key.pk, successor=new.pk, hours=overlap_hours)
    return new, token


def revoke_key(key: ApiKey, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        end_key(key, actor=actor)
        void_approvals(actor.project)


def invite_member(*, email: str, role: str, actor: Actor) -> tuple[Invitation, str]:
    actor.require(Permission.ADMINISTER)
    email, token = email.lower(), new_token()
    with write_lock(actor.project_id):
        if actor.project.members.filter(user__email=email).exists():
            raise Refused(f"{email} is already a member.")
        actor.project.invitations.filter(email=email).delete()
        invitation = actor.project.invitations.create(
            email=email,
            role=role,
            digest=token_digest(token),
            expires_at=timezone.now() + INVITATION_LIFETIME,
        )
        audit.record("member.invited", actor, invitation=invitation.pk, role=Role(role))
    return invitation, token


def withdraw_invitation(invitation: Invitation, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        audit.record("invitation.withdrawn", actor, invitation=invitation.pk)
        invitation.delete()


def accept_invitation(invitation: Invitation, *, user: User) -> None:
    """`user` may be new, and is then saved."""
    with write_lock(invitation.project_id):
        makers = Makers(invitation.project)
        inviter = makers.of(ItemKind.INVITATION).get(invitation.pk, "server")
        if not makers.may_still(inviter, Permission.ADMINISTER):
            raise Refused("Whoever invited you is no longer an administrator. Ask for a new link.")
        deleted, _ = Invitation.objects.filter(pk=invitation.pk).delete()
        if not deleted:
            raise Refused("This invitation was already used or withdrawn.")
        if user.pk is None:
            user.save()
        given = {"role": invitation.role, "from_group": False}
        invitation.project.members.update_or_create(user=user, defaults=given)
        actor = Actor.of_user(user, invitation.project)
        audit.record("member.joined", actor, invitation=invitation.pk)
        settle_role_change(user.pk, actor=actor)


def change_role(member: Member, *, role: str, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    if member.from_group:
        raise Refused("This member's role comes from a company group. Change the group's role.")
    with write_lock(actor.project_id):
        member.role = role
        member.save(update_fields=["role"])
        audit.record("member.role_changed", actor, user=member.user_id, role=Role(role))
        settle_role_change(member.user_id, actor=actor)


def remove_member(member: Member, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        audit.record("member.removed", actor, user=member.user_id)
        member.delete()
        settle_role_change(member.user_id, actor=actor)


def audit_account(action: str, user: User, *, by_server: bool = False) -> None:
    """An account belongs to no project, so a change to it is logged in each that it can enter."""
    guards.note_account(user)
    for project in user.projects():
        actor = Actor.server(project) if by_server else Actor.of_user(user, project)
        audit.record(action, actor, user=user.pk)


@transaction.atomic
def retire_account(user: User) -> None:
    """Close it for good and free its address. The row stays, since audit entries name it."""
    if user.is_owner:
        raise Refused("The owner's account cannot be retired.")
    for model in (Identity, SecondFactor, SignInLink):
        model.objects.filter(user=user).delete()
    user.email = f"{user.email[:220]} (retired {user.pk})"
    user.set_unusable_password()
    user.save(update_fields=["email", "password"])
    user.end_sessions()
    guards.note_account(user)
    for member in user.memberships.order_by("project_id"):
        remove_member(member, actor=Actor.server(member.project))
