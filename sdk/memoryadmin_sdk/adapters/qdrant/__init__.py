"""A Qdrant collection that an application uses directly as its memory."""

from memoryadmin_sdk.system import Setting, System, partly

QDRANT = System(
    key="qdrant",
    title="Qdrant",
    restore=partly("An edited text needs `embed=` to get its vector."),
    leaves="Snapshots and other collections were not searched.",
    tested="library",
    package="qdrant-client",
    module=f"{__name__}.governed",
    marks=("qdrant_client:QdrantClient", "qdrant_client:AsyncQdrantClient"),
    settings=(
        Setting("url", "Server's URL", "url", help="Such as https://qdrant.internal:6333."),
        Setting("api_key", "API key", "secret", ""),
        Setting("collection", "Collection"),
        Setting("text_key", "Payload key of the text", default="text"),
        Setting(
            "subject_key",
            "Payload key of the person's id",
            default="user_id",
            help="A nested key has dots, such as metadata.user_id.",
        ),
        Setting("tenant_key", "Payload key of the tenant", default=""),
        Setting(
            "written_at_key",
            "Payload key of the time of writing",
            default="",
            help="Expiry needs it.",
        ),
    ),
)
SYSTEMS = (QDRANT,)
