"""Downloads a model's files from the Hugging Face hub, and checks them against their checksums."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import platformdirs

MISSING = "is missing"


def folder_for(revision: str, named: str) -> Path:
    """The folder that the operator named, or else one in the user's cache."""
    if named:
        return Path(named).expanduser()
    return platformdirs.user_cache_path("memoryadmin") / revision


def faults_in(folder: Path, checksums: Mapping[str, str]) -> dict[str, str]:
    """Each faulty file, with what is wrong with it."""
    faults = {name: _fault_of(folder / name, checksum) for name, checksum in checksums.items()}
    return {name: fault for name, fault in faults.items() if fault}


def _fault_of(path: Path, checksum: str) -> str:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return MISSING
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return "" if digest == checksum else "is corrupt (its checksum is wrong)"


def download(repository: str, revision: str, folder: Path, checksums: Mapping[str, str]) -> None:
    """Fetches only the files that are missing or faulty."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from huggingface_hub import hf_hub_download

    # Unforced, the client trusts its own note that a file is up to date.
    for name in faults_in(folder, checksums):
        hf_hub_download(repository, name, revision=revision, local_dir=folder, force_download=True)
    for name, fault in faults_in(folder, checksums).items():
        raise OSError(f"{name} {fault}, even as downloaded.")
