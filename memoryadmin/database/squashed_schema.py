"""Gives an empty database its tables in one step. Replaying their migrations takes ten seconds.

Django's own squashing cannot do this, since tables have moved between apps.
"""

from collections.abc import Iterable

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

# Up to these, no migration does more to an empty database than its models show. Later ones are run.
SQUASHED = [
    ("auth", "0012_alter_user_first_name_max_length"),
    ("contenttypes", "0002_remove_content_type_name"),
    ("sessions", "0001_initial"),
    ("accounts", "0002_journal"),
    ("audit", "0001_initial"),
    ("commands", "0003_store_replica"),
    ("connect", "0002_disconnection"),
    ("database", "0002_total_writer"),
    ("findings", "0001_own_tables"),
    ("ingest", "0005_delete_rescan"),
    ("investigate", "0002_findings_and_repairs_move_out"),
    ("jobs", "0003_reopen_and_tidy"),
    ("ledger", "0003_baselines_and_no_flags"),
    ("notify", "0002_notice_dedup_key"),
    ("operations", "0001_initial"),
    ("privacy", "0003_delete_residue"),
    ("repairs", "0001_own_tables"),
    ("retention", "0002_retention_override"),
    ("review", "0001_initial"),
]


def create_tables(executor: MigrationExecutor, targets: Iterable[tuple[str, str]]) -> None:
    """If the database is empty, and the migrations that it needs include the squashed ones."""
    loader = executor.loader
    squashed, needed = (
        {key for end in ends for key in loader.graph.forwards_plan(end)}
        for ends in (SQUASHED, targets)
    )
    if loader.applied_migrations or not squashed <= needed:
        return
    with connection.schema_editor() as editor:
        for model in loader.project_state(SQUASHED).apps.get_models():
            editor.create_model(model)
    for key in sorted(squashed):
        executor.recorder.record_applied(*key)
    loader.build_graph()
