from django.apps import apps
from django.core.management import call_command

from memoryadmin.core.erasure import Blank, Delete, Keep

# Django's own tables hold staff sessions and the names of models.
NOT_OURS = {"auth.Permission", "auth.Group", "contenttypes.ContentType", "sessions.Session"}


def test_every_model_says_what_erasure_does_to_it():
    silent = [
        model._meta.label
        for model in apps.get_models()
        if not (rules := vars(model).get("on_erasure"))
        or not all(isinstance(rule, Delete | Blank | Keep) for rule in rules)
    ]
    assert set(silent) == NOT_OURS


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")
