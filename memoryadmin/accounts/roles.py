"""Who may do what."""

from enum import StrEnum

from django.db import models


class Permission(StrEnum):
    VIEW = "view"
    REVIEW = "review"
    REPAIR = "repair"
    OPERATE = "operate"
    PRIVACY = "privacy"
    OVERSEE = "oversee"
    AUDIT = "audit"
    ADMINISTER = "administer"
    ACT_AS_AGENT = "act_as_agent"
    GIVE_FEEDBACK = "give_feedback"


class Role(models.TextChoices):
    ADMINISTRATOR = "administrator"
    REVIEWER = "reviewer"
    OPERATOR = "operator"
    PRIVACY_OFFICER = "privacy_officer", "Privacy officer"
    VIEWER = "viewer"


class KeyRole(models.TextChoices):
    AGENT = "agent"
    PRIVACY = "privacy"
    ADMIN = "admin"


# Whoever can approve a write cannot also pose as the agent that asks for it, and the reverse.
_ADMINISTRATOR = frozenset(Permission) - {Permission.ACT_AS_AGENT}

MEMBER_PERMISSIONS: dict[str, frozenset[Permission]] = {
    Role.ADMINISTRATOR: _ADMINISTRATOR,
    Role.REVIEWER: frozenset({Permission.VIEW, Permission.REVIEW, Permission.REPAIR}),
    Role.OPERATOR: frozenset({Permission.VIEW, Permission.OPERATE, Permission.REPAIR}),
    Role.PRIVACY_OFFICER: frozenset(
        {
            Permission.VIEW,
            Permission.OPERATE,
            Permission.PRIVACY,
            Permission.OVERSEE,
            Permission.AUDIT,
        }
    ),
    Role.VIEWER: frozenset({Permission.VIEW}),
}

KEY_PERMISSIONS: dict[str, frozenset[Permission]] = {
    KeyRole.AGENT: frozenset({Permission.ACT_AS_AGENT, Permission.GIVE_FEEDBACK}),
    KeyRole.PRIVACY: frozenset({Permission.PRIVACY}),
    KeyRole.ADMIN: _ADMINISTRATOR,
}

PURPOSES = {
    Permission.VIEW: "read this project's records",
    Permission.REVIEW: "approve or reject held writes",
    Permission.REPAIR: "quarantine, restore or correct memories",
    Permission.OPERATE: "look after stores, tools and imports",
    Permission.PRIVACY: "handle privacy requests",
    Permission.OVERSEE: "decide on privacy requests or legal holds",
    Permission.AUDIT: "read the audit log",
    Permission.ADMINISTER: "change the project's settings",
    Permission.ACT_AS_AGENT: "send spans, ask the gate or carry out commands: use an agent key",
    Permission.GIVE_FEEDBACK: "give feedback on runs: use an agent key or an admin key",
}
