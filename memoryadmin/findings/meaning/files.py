"""Where the pair model's files are, and whether they are sound."""

import os
from pathlib import Path

from memoryadmin.provenance import embeddings, model_files

REPOSITORY = "cross-encoder/nli-deberta-v3-xsmall"
REVISION = "a150876415327c80daeff35ca6f68f5ed8cf5c24"
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
SHA256 = {
    WEIGHTS: "4e4fc4977f8d29d2a164255c8f69b9d6c158deeb309bb5e70445b94666ccd9e9",
    TOKENIZER: "5124ef2ead1a10a717703bc436de7f353da76d6340e4587719b42b1693707964",
}
BYTES = {WEIGHTS: 283_353_172, TOKENIZER: 8_656_624}


def named_folder() -> str:
    return os.environ.get("MEMORYADMIN_PAIR_MODEL", "")


def folder() -> Path:
    return model_files.folder_for(REVISION, named_folder())


def is_off() -> bool:
    return "off" in (named_folder(), embeddings.named_folder())


def is_present() -> bool:
    """Looks only at sizes, so that it can be polled. Loading verifies the checksums."""
    try:
        return all((folder() / name).stat().st_size == size for name, size in BYTES.items())
    except OSError:
        return False


def faulty_files() -> dict[str, str]:
    """Each with what is wrong with it."""
    return model_files.faults_in(folder(), SHA256)


def fetch() -> None:
    """Downloads up to 292 MB, unless the model is turned off."""
    if not is_off():
        model_files.download(REPOSITORY, REVISION, folder(), SHA256)
