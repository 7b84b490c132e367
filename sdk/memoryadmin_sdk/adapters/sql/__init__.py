"""Home-made memory: one SQL table, described by its columns."""

from memoryadmin_sdk.adapters.databases import URL_OR_FILE
from memoryadmin_sdk.system import Setting, System, partly

SQL = System(
    key="sql",
    title="SQL table",
    observe=partly("Calls on `MemoryTable`. An inventory shows what other statements change."),
    hold=partly("Exactly, for writes through `MemoryTable`."),
    keeps_ids=False,
    leaves="Other tables, such as those that a trigger fills, were not searched.",
    tested="library",
    package="sqlalchemy psycopg[binary]",
    module=f"{__name__}.table",
    marks=(f"{__name__}.table:MemoryTable",),
    settings=(
        *URL_OR_FILE,
        Setting("table", "Table", help="As name, or schema.name."),
        Setting("id", "Column of the id", default="id"),
        Setting("subject", "Column of the person's id", default="user_id"),
        Setting("text", "Column of the text", default="content"),
        Setting("tenant", "Column of the tenant", default=""),
        Setting("written_at", "Column of the time of writing", default="", help="Expiry needs it."),
        Setting("vector", "Column of the embedding", default=""),
    ),
)
SYSTEMS = (SQL,)
