"""Zep Cloud. A record is a fact, and an address is a user or a graph that is no user's."""

from memoryadmin_sdk.system import Setting, System, partly

ZEP = System(
    key="zep",
    title="Zep Cloud",
    observe=partly(
        "Inputs, edits and searches for facts. A context block does not name its facts, and a "
        "new fact is first seen in a search or an inventory."
    ),
    hold=partly("Holds the input. Zep extracts on its own servers. Batches are not held."),
    restore=partly("A fact, under a new id, while its two nodes exist."),
    expire=partly("Facts. Episodes, messages and summaries keep what they said until an erasure."),
    keeps_ids=False,
    leaves="Zep's logs, backups and batches cannot be checked, nor graphs that are not theirs.",
    tested="fake",
    package="zep-cloud",
    module=f"{__name__}.governed",
    marks=("zep_cloud.client:Zep", "zep_cloud.client:AsyncZep"),
    settings=(
        Setting("api_key", "API key", "secret"),
        Setting("url", "API URL", "url", "https://api.getzep.com/api/v4"),
    ),
)
SYSTEMS = (ZEP,)
