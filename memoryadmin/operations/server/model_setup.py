import ctypes
import logging
import multiprocessing
from collections.abc import Callable

from memoryadmin.provenance import classifier, embeddings, model_files

PATIENCE_SECONDS = 60


def prepare_model(say: Callable[[str], None]) -> None:
    """Fetch the model if need be, and load it before the forks, so that they share it."""
    # A folder that the operator named is theirs, and often on a machine with no network.
    if not embeddings.named_folder() and (faults := embeddings.faulty_files()):
        damage = [
            f"{name} {fault}" for name, fault in faults.items() if fault != model_files.MISSING
        ]
        reason = ", ".join(damage) or "first start only"
        say(f"Fetching {embeddings.REPOSITORY} (24 MB): {reason}...")
        # In a process of its own, the hub's client can be timed out and leaves no memory behind.
        fetching = multiprocessing.get_context("fork").Process(target=_fetch)
        fetching.start()
        fetching.join(PATIENCE_SECONDS)
        fetching.kill()
    embeddings.model()
    classifier.read("This loads the weights")
    # Loading leaves 15 MB freed but not returned, which each fork would then write all over.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _fetch() -> None:
    try:
        embeddings.fetch()
    except Exception as error:  # whatever keeps it away, the server starts
        logging.getLogger(__name__).warning("The model could not be fetched: %s", error)
