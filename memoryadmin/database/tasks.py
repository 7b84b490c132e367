from memoryadmin.database import rollups
from memoryadmin.database.sweep_task import sweep


@sweep("database.compact_totals")
def compact_totals() -> None:
    rollups.compact()
