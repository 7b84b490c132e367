from typing import Any

from django.db.models import Q
from django.dispatch import receiver

from memoryadmin.costs.models import Usage
from memoryadmin.ledger.models import Store
from memoryadmin.ledger.signals import stores_merged

_IS_REPEAT = Q(sort__endswith=",true]")  # see `usage_rows.Sort`


@receiver(stores_merged)
def count_runs_once(twin: Store, into: Store, **_: Any) -> None:
    """A run that used both stores has counted in full for each."""
    rows = Usage.objects.filter(project=twin.project_id)
    family = [into.pk, *into.twins.exclude(pk=twin.pk).values_list("pk", flat=True)]
    own, others = rows.filter(store_id=twin.pk), rows.filter(store_id__in=family)
    for repeats, counted in ((own, others), (others, own.exclude(_IS_REPEAT))):
        doubled = repeats.filter(_IS_REPEAT, trace__in=counted.values("trace"))
        doubled.update(input_tokens=0, output_tokens=0)
