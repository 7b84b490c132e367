"""Zeroes the unused bytes in a SQLite file's b-tree pages. See https://sqlite.org/fileformat2.html.

`secure_delete` clears a deleted row, but not the copies that it left in the middle of other pages
when the tree was rebalanced. VACUUM would, but it stops every writer for 17 s a gigabyte.

It must be a process of its own: closing a file drops all the process's locks on it, SQLite's too.
Its caller holds the write lock, with an empty write-ahead log. No byte that SQLite reads changes.
"""

import os
import struct
import sys
from collections.abc import Iterator

_INTERIOR, _LEAF = (2, 5), (10, 13)
_FILE_HEADER = 100


def wipe(path: str, caller: int, roots: list[int]) -> None:
    with open(path, "r+b", buffering=0) as file:  # noqa: PTH123
        descriptor = file.fileno()
        [size] = struct.unpack(">H", os.pread(descriptor, 2, 16))
        size = 65536 if size == 1 else size
        level, seen = roots, set()
        while level:
            below: list[int] = []
            for number in sorted(level):
                if number in seen:
                    raise ValueError("A page has two parents.")
                seen.add(number)
                page = os.pread(descriptor, size, (number - 1) * size)
                header = _FILE_HEADER if number == 1 else 0
                for start, end in list(_unused(page, header)):
                    if page.count(0, start, end) < end - start:
                        if os.getppid() != caller:
                            raise RuntimeError("The caller has died, and its lock is gone.")
                        os.pwrite(descriptor, bytes(end - start), (number - 1) * size + start)
                if page[header] in _INTERIOR:
                    below += _children(page, header)
            level = below
        os.fsync(descriptor)


def _unused(page: bytes, header: int) -> Iterator[tuple[int, int]]:
    """The gap between the cell pointers and the cells, then each free block. Damage is an error."""
    kind, free, cells, content = struct.unpack_from(">BHHH", page, header)
    start, content = header + (8 if kind in _LEAF else 12) + 2 * cells, content or 65536
    if kind not in (*_INTERIOR, *_LEAF) or not start <= content <= len(page):
        raise ValueError("This is not a b-tree page.")
    pointers = struct.unpack_from(f">{cells}H", page, start - 2 * cells)
    if min(pointers, default=content) < content:
        raise ValueError("The page has a cell in its unused space.")
    yield start, content
    while free:
        following, length = struct.unpack_from(">HH", page, free)
        if free < content or free + length > len(page) or 0 < following < free + max(length, 4):
            raise ValueError("The page's free blocks are out of order.")
        yield free + 4, free + length
        free = following


def _children(page: bytes, header: int) -> list[int]:
    cells, rightmost = struct.unpack_from(">H3xI", page, header + 3)
    pointers = struct.unpack_from(f">{cells}H", page, header + 12)
    return [*(int.from_bytes(page[at : at + 4]) for at in pointers), rightmost]


def read_through(path: str) -> None:
    """Brings the file into the system's cache before the lock is taken."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while file.read(2**20):
            pass


if __name__ == "__main__":
    if sys.argv[2:]:
        wipe(sys.argv[1], int(sys.argv[2]), [int(root) for root in sys.argv[3:]])
    else:
        read_through(sys.argv[1])
