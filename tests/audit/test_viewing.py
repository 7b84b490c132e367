from datetime import timedelta

import time_machine
from django.utils import timezone

from memoryadmin.audit.models import Entry
from tests.spans import Run


def looks():
    entries = Entry.objects.filter(action__regex="^(viewed|downloaded)").order_by("number")
    return [(entry.actor, entry.action, entry.ids.get("subject")) for entry in entries]


def test_who_saw_a_persons_data_is_on_record_by_our_own_ids(project, exporter, api, reviewer):
    exporter.export(run := Run("quillwort").writes("k", "Likes tea"))
    her, uid = str(project.subjects.get().pk), project.memories.get().uid
    member, key = f"user:{reviewer.user.pk}", f"key:{api.row.pk}"

    for page in (
        f"/subjects/{her}",
        f"/memories/{uid}",
        f"/traces/{run.trace_id.hex()}",
        "/policy",
    ):
        reviewer.opens(page)
    api.list("memories", subject="quillwort")
    api.get("search", q="quillwort")
    api.get("status")
    reviewer.client.get(f"{reviewer.base}/health/empty-searches?export=csv")

    assert looks() == [
        (member, "viewed.subjects", her),
        (member, "viewed.memories", her),
        (member, "viewed.traces", her),
        (member, "viewed.policy", None),
        (key, "viewed.memories", her),
        (key, "viewed.search", None),
        (member, "downloaded.health", None),
    ]
    assert "quillwort" not in str(list(Entry.objects.values()))
    assert api.get("audit/chain")["fault"] is None


def test_the_same_look_is_entered_once_an_hour_and_a_refused_one_never(exporter, reviewer):
    for _ in range(3):
        reviewer.opens("/memories")
        exporter.client.get("/api/v1/memories")
    assert len(looks()) == 1
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        reviewer.opens("/memories")
    assert len(looks()) == 2
