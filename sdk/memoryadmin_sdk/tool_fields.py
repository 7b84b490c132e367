"""The names that memory tools usually give their values. The server uses the same."""

CONTENT = (
    *("content", "memory", "text", "fact", "value"),
    *("data", "new_content", "information", "note"),
)
REVISED = tuple(f"new_{name}" for name in CONTENT)  # beside one, `content` is the old text
FORMER = ("old_str", "old_text", "old_string", "old_content", "old_memory", "needle")
IDS = (
    *("memory_id", "memoryId", "id", "key", "record_id", "uuid"),
    *("memory_file_name", "memory_name", "memoryName", "memory_key", "file_name", "fileName"),
    "filename",
)
QUERY = ("query", "q", "search", "question", "text", "topic")
LISTS = ("results", "memories", "result", "items", "matches", "hits", "data")
