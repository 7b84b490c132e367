import logging
import signal
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest

PATIENCE_SECONDS = 60  # for one input: it ends a hang, and times nothing


class Stall(BaseException):
    """Not an `Exception`, which the code under test might catch."""


class Faults(logging.Handler):
    """Whatever is raised, logged as an error or stalls, once for each place."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.found, self.tried, self._case = {}, 0, None

    @contextmanager
    def trying(self, case):
        self.tried, self._case = self.tried + 1, case
        signal.alarm(PATIENCE_SECONDS)
        try:
            yield
        except (Exception, Stall) as error:
            self._note(error)
        finally:
            signal.alarm(0)

    def emit(self, record):
        self._note(sys.exception() or AssertionError(record.getMessage()))

    def _note(self, error):
        frames = traceback.extract_tb(error.__traceback__)
        ours = [f for f in frames if Path(f.filename).parts[-1] != "conftest.py"]
        ours = [f for f in ours if "site-packages" not in f.filename][-4:]
        trail = "".join(traceback.format_list(ours)) + type(error).__name__
        self.found.setdefault(trail, f"{trail}: {str(error)[:300]!a}\nfrom {self._case!a:.600}")

    def assert_none(self):
        print(f"{self.tried:,} inputs")
        if self.found:
            pytest.fail("\n\n".join(self.found.values()), pytrace=False)


@pytest.fixture
def faults():
    def stall(*_):
        raise Stall

    faults, logger = Faults(), logging.getLogger("memoryadmin")
    before = signal.signal(signal.SIGALRM, stall)
    logger.addHandler(faults)
    yield faults
    logger.removeHandler(faults)
    signal.signal(signal.SIGALRM, before)
