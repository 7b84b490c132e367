import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO

from django.conf import settings

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.ingest.files import Piece, read_file
from memoryadmin.ingest.intake import explain_rejections, receive
from memoryadmin.ingest.models import Import
from memoryadmin.ingest.otlp import Batch
from memoryadmin.ledger.masking import BUILT_IN
from memoryadmin.ledger.text import storable

SPANS_AT_ONCE = 1000
MAX_PROBLEMS = 20


def import_file(
    file: IO[bytes], *, name: str, actor: Actor, on_progress: Callable[[Import], None] | None = None
) -> Import:
    """Load what can be read, and list what cannot. Importing a file again changes no data."""
    actor.require(Permission.OPERATE)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    is_repeat = actor.project.imports.filter(digest=digest, finished=True).exists()
    job = actor.project.imports.create(name=BUILT_IN.text(storable(name))[:200], digest=digest)
    audit.record("file.imported", actor, file=job.pk)

    problems: list[str] = []
    rejected: Counter[str] = Counter()
    for piece in _evened_out(read_file(file, settings.MAX_OTLP_BYTES)):
        if isinstance(piece, str):
            problems.append(piece)
            continue
        received = receive(piece, actor, count_rejections=not is_repeat)
        rejected += received.rejected
        job.spans += sum(not span.is_log for span in piece.spans)
        job.new_spans += received.new_spans
        job.percent = min(99, 100 * file.tell() // max(size, 1))
        job.save()
        if on_progress:
            on_progress(job)

    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"And {len(problems) - MAX_PROBLEMS:,} more like these."]
    job.problems = problems + ([f"Spans: {explain_rejections(rejected)}."] if rejected else [])
    job.percent, job.finished = 100, True
    job.save()
    return job


def _evened_out(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Small requests share a transaction, and a large one does not hold the write lock for long."""
    waiting = Batch()
    for piece in pieces:
        if isinstance(piece, str):
            yield piece
            continue
        waiting.spans += piece.spans
        waiting.rejections += piece.rejections
        while len(waiting.spans) >= SPANS_AT_ONCE:
            yield Batch(waiting.spans[:SPANS_AT_ONCE])
            del waiting.spans[:SPANS_AT_ONCE]
    yield waiting
