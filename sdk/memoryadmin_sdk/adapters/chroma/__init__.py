"""A Chroma collection that an application uses directly as its memory."""

from memoryadmin_sdk.system import Setting, System, partly

DOCUMENT = "#document"  # Chroma's own name for it. No key of metadata starts with `#`

CHROMA = System(
    key="chroma",
    title="Chroma",
    restore=partly("An edited text needs the collection's embedding function, or `embed=`."),
    erase=partly("The records are deleted and read back. Chroma's files may keep pieces of them."),
    leaves="Other collections, forks included, were not searched.",
    tested="library",
    package="chromadb",
    connects_with="",
    module=f"{__name__}.governed",
    marks=(
        "chromadb.api.models.Collection:Collection",
        "chromadb.api.models.AsyncCollection:AsyncCollection",
    ),
    settings=(
        Setting("url", "Server's URL", "url", help="Such as http://chroma.internal:8000."),
        Setting("api_key", "API key", "secret", ""),
        Setting("collection", "Collection"),
        Setting("chroma_tenant", "Chroma's tenant", default="default_tenant"),
        Setting("database", "Chroma's database", default="default_database"),
        Setting("subject_key", "Metadata key of the person's id", default="user_id"),
        Setting(
            "text_key",
            "Metadata key of the text",
            default=DOCUMENT,
            help=f"{DOCUMENT} is the record's document.",
        ),
        Setting("tenant_key", "Metadata key of the person's tenant", default=""),
        Setting(
            "written_at_key",
            "Metadata key of the time of writing",
            default="",
            help="Expiry needs it.",
        ),
    ),
)
SYSTEMS = (CHROMA,)
