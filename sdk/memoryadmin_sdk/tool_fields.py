"""What memory tools usually call their values, for a mapping that gives no path."""

CONTENT_NAMES = (
    *("content", "memory", "text", "fact", "value"),
    *("data", "new_content", "information", "note"),
)
ID_NAMES = ("memory_id", "memoryId", "id", "key", "record_id", "uuid")
QUERY_NAMES = ("query", "q", "search", "question", "text", "topic")
LIST_NAMES = ("results", "memories", "result", "items", "matches", "hits", "data")
