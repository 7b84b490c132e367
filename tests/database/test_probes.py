from datetime import timedelta

from celery import beat, current_app
from django.utils import timezone

from memoryadmin.accounts.models import ApiKey, Project
from memoryadmin.celery import SWEEPS
from memoryadmin.database.bulk import select_models
from memoryadmin.database.probes import NOW, probe
from memoryadmin.operations.server.processes import Scheduler
from tests.spans import Run


def test_a_probe_asks_about_the_time_of_each_call(project, time_machine):
    is_old = probe(
        Project.objects.filter(name="Other"),
        Project.objects.filter(created_at__lt=NOW - timedelta(days=2)),
    )
    time_machine.move_to(timezone.now() + timedelta(days=1))
    assert not is_old()
    time_machine.shift(timedelta(days=2))
    assert is_old()


def test_beat_sends_a_sweep_only_when_it_has_work(exporter, worker, monkeypatch):
    def sent():
        names = set()
        monkeypatch.setattr(beat.Scheduler, "apply_entry", lambda _, e, __: names.add(e.task))
        scheduler = Scheduler(current_app)
        for name in SWEEPS:
            scheduler.apply_entry(scheduler.schedule[name])
        return names

    worker.sweeps()
    idle = sent()
    assert all(SWEEPS[name] >= 12 for name in idle if not name.endswith("_pulse"))
    exporter.export(Run("ann"))
    assert sent() - idle == {"jobs.work_off"}


def test_selected_models_are_those_of_the_orm(project, exporter):
    for model, pk in [(Project, project.pk), (ApiKey, exporter.row.pk)]:
        [ours], theirs = select_models(model, "id", [pk]), model.objects.get(pk=pk)
        assert vars(ours) | {"_state": None} == vars(theirs) | {"_state": None}
