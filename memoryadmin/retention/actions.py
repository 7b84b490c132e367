from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.database.locks import writing
from memoryadmin.ledger.models import Store
from memoryadmin.retention.models import Rule


def set_max_age(*, store: Store | None = None, max_age_days: int, actor: Actor) -> Rule:
    """Replaces the rule for that store, or the one for all stores. Beat acts on it."""
    actor.require(Permission.ADMINISTER)
    with writing(actor.project_id):
        rule, _ = actor.project.retention_rules.update_or_create(
            store=store, defaults={"max_age_days": max_age_days}
        )
        audit.record("retention.set", actor, rule=rule.pk, store=rule.store_id, days=max_age_days)
    return rule


def remove_rule(rule: Rule, *, actor: Actor) -> None:
    actor.require(Permission.ADMINISTER)
    with writing(actor.project_id):
        audit.record("retention.removed", actor, rule=rule.pk)
        rule.delete()
