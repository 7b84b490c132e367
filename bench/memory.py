"""The peak memory of a process and all its descendants."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_SECONDS_BETWEEN_SAMPLES = 0.5


@dataclass
class Peak:
    """In bytes. RSS counts a shared page once for each process; PSS, only on Linux, once in all."""

    pss: int = 0
    rss: int = 0

    def sample(self, parent: psutil.Process) -> None:
        sizes = []
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_full_info() if psutil.LINUX else process.memory_info())
        self.pss = max(self.pss, sum(getattr(size, "pss", 0) for size in sizes))
        self.rss = max(self.rss, sum(size.rss for size in sizes))


@contextmanager
def watching(pid: int, peak: Peak) -> Iterator[None]:
    parent, done = psutil.Process(pid), threading.Event()

    def watch() -> None:
        while not done.wait(_SECONDS_BETWEEN_SAMPLES):
            peak.sample(parent)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
        peak.sample(parent)
    finally:
        done.set()
        watcher.join()
