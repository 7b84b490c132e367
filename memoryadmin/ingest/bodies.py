"""Reads a request's body within the size limit, before and after decompression."""

import gzip
import io
import zlib
from typing import Protocol

from memoryadmin.ingest.otlp import Malformed


class TooLarge(Exception):
    pass


class UnknownEncoding(Exception):
    pass


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def read_within(stream: Readable, limit: int, when: str = "") -> bytes:
    body = stream.read(limit + 1)
    if len(body) > limit:
        raise TooLarge(
            f"The body is larger than the limit of {limit / 2**20:g} MiB{when}. "
            "Send smaller batches (OTEL_BSP_MAX_EXPORT_BATCH_SIZE)."
        )
    return body


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise UnknownEncoding(f"Content-Encoding “{encoding}” is not supported. Use gzip.")
    try:
        return read_within(gzip.GzipFile(fileobj=io.BytesIO(body)), limit, " once unzipped")
    except (OSError, EOFError, zlib.error) as error:
        raise Malformed(f"The body is not valid {encoding}: {error}") from None
