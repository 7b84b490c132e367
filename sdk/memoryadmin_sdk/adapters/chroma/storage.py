"""What a delete leaves in Chroma's files. Mem0's adapter shares this."""

import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from memoryadmin_sdk.errors import NotConfirmed

# Chroma logs each write, text and all. This blanks each entry that a later delete (operation 3)
# has undone, since Chroma replays the others. Merging the full-text index drops deleted words.
_CLEAR_LOG = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=30, isolation_level=None)
db.execute('''
    UPDATE embeddings_queue SET metadata = '{}' WHERE seq_id IN (
        SELECT entry.seq_id FROM embeddings_queue AS entry
        JOIN embeddings_queue AS later USING (topic, id)
        WHERE later.operation = 3 AND later.seq_id > entry.seq_id AND entry.metadata != '{}'
    )
''')
db.execute("INSERT INTO embedding_fulltext_search (embedding_fulltext_search) VALUES ('optimize')")
db.execute("VACUUM")
"""


class Storage(NamedTuple):
    is_server: bool
    folder: Path | None = None  # of an embedded Chroma that is not in memory

    @classmethod
    def of(cls, client: Any) -> "Storage":
        settings = client.get_settings()
        if settings.chroma_api_impl.endswith("FastAPI"):
            return cls(True)
        return cls(
            False, Path(settings.persist_directory).resolve() if settings.is_persistent else None
        )

    @property
    def keeps(self) -> str:
        if self.is_server:
            return "The Chroma server keeps deleted text in its log until it trims the log."
        if self.folder:  # it saves its index from memory that it has not cleared
            return "Chroma's index files may keep deleted vectors and pieces of deleted text."
        return ""

    def purge(self) -> str:
        """Returns a sentence for the receipt."""
        if not self.folder:
            return ""
        # Chroma has its own copy of SQLite, and two copies in a process ignore each other's locks.
        file = self.folder / "chroma.sqlite3"
        command = [sys.executable, "-I", "-S", "-c", _CLEAR_LOG, str(file)]
        ran = subprocess.run(command, capture_output=True, text=True)
        if ran.returncode:
            raise NotConfirmed(f"Chroma's log could not be cleared. {ran.stderr[-200:]}")
        return "Chroma's database and log were rewritten without the deleted text."
