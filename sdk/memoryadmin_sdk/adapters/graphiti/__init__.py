"""Graphiti's knowledge graph. A record is a fact, and an address is a group."""

from memoryadmin_sdk.system import Setting, System, partly

GRAPHITI = System(
    key="graphiti",
    title="Graphiti",
    observe=partly("Calls on the Graphiti object. An inventory finds what its driver is given."),
    hold=partly("Holds the input. Graphiti extracts and saves its facts in one call."),
    restore=partly("A fact, while its two entities exist."),
    expire=partly("Facts. Their episodes, and summaries that reword them, stay until an erasure."),
    leaves="The graph database's files and logs may keep deleted bytes until it reuses the space.",
    tested="library",
    package="graphiti-core[kuzu]",
    module=f"{__name__}.governed",
    marks=("graphiti_core.graphiti:Graphiti",),
    settings=(
        Setting("url", "Neo4j URL", "url", "", "bolt://host:7687, or bolt+s://host:7687"),
        Setting("user", "Neo4j user", default="neo4j"),
        Setting("password", "Neo4j password", "secret", ""),
        Setting("database", "Neo4j database", default="neo4j"),
        Setting("path", "Or the Kuzu file", "path", "", "No other process may have it open."),
        Setting("prefix", "What precedes a person's id in a group's", default=""),
    ),
)
SYSTEMS = (GRAPHITI,)
