"""Gets the pair model onto this machine in the background, and says why it is not there."""

import logging
import threading
import time

from memoryadmin.findings.meaning import files
from memoryadmin.findings.quality.pair_process import fetch_model

logger = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 30, 3600  # seconds


class ModelSupply:
    def __init__(self) -> None:
        self._ready = threading.Event()
        if not files.is_off():
            threading.Thread(target=self._supply, daemon=True).start()

    def is_ready(self) -> bool:
        return self._ready.is_set()

    def _supply(self) -> None:
        pause = FIRST_PAUSE
        while not _is_supplied():
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
        self._ready.set()


def model_problem() -> str:
    """Why memories wait to be compared by meaning, as far as this machine can tell."""
    if files.is_off() or files.is_present():
        return ""
    return (
        f"The pair model is not in {files.folder()} yet. A worker downloads it (290 MB) unless "
        "MEMORYADMIN_PAIR_MODEL names a folder, and logs why if it cannot."
    )


def _is_supplied() -> bool:
    # A folder that the operator named is theirs, and often on a machine with no network.
    if (faults := files.faulty_files()) and not files.named_folder():
        fetch_model()
        faults = files.faulty_files()
    for name, fault in faults.items():
        logger.warning("Memories wait to be compared: %s %s.", files.folder() / name, fault)
    return not faults
