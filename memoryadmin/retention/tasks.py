from celery import shared_task

from memoryadmin.accounts.models import Project
from memoryadmin.core.jobs import isolated
from memoryadmin.retention.expiry import expire_batch, expire_reviewed
from memoryadmin.retention.models import Rule


@shared_task(name="retention.expire")
def expire() -> None:
    for rule in Rule.objects.select_related("project", "store"):
        with isolated(rule):
            while expire_batch(rule):
                pass
    for project in Project.objects.all():
        with isolated(project):
            while expire_reviewed(project):
                pass
