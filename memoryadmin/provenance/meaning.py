"""A small sentence model that runs on the CPU. Everything that uses it also works without."""

import hashlib
import logging
import os
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

logger = logging.getLogger(__name__)

REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
NETWORK, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
NETWORK_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
MAX_TOKENS = 40

Vector = NDArray[np.float32]


class Model:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        with (folder / NETWORK).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != NETWORK_SHA256:
                raise ValueError(f"{NETWORK} is not that of {REPOSITORY}")
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # With no threads of its own, it can be loaded once and shared by forks.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(
            str(folder / NETWORK), options, providers=["CPUExecutionProvider"]
        )
        self.embed = lru_cache(512)(self._embed)  # matching and signals ask about the same text

    def _embed(self, text: str) -> Vector:
        """One text at a time: in a batch, quantisation lets its neighbours change its vector."""
        text = (
            text[: MAX_TOKENS * 12].encode(errors="replace").decode()
        )  # JSON can spell surrogates
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector: Vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


def named_folder() -> str:
    return os.environ.get("MEMORYADMIN_MODEL", "")


def folder() -> Path:
    cached = platformdirs.user_cache_path("memoryadmin") / REVISION
    return Path(named_folder()).expanduser() if named_folder() else cached


def is_present() -> bool:
    return all((folder() / name).is_file() for name in (NETWORK, TOKENIZER))


def fetch() -> None:
    """Downloads 24 MB. It is the only request that the server makes by itself."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    from huggingface_hub import hf_hub_download

    for name in (NETWORK, TOKENIZER):
        hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder())


def similarity(one: str, other: str) -> float:
    """Zero without the model."""
    loaded = model()
    return float(loaded.embed(one) @ loaded.embed(other)) if loaded else 0


@cache
def model() -> Model | None:
    if named_folder() == "off":
        return None
    try:
        return Model(folder())
    except (OSError, ValueError) as error:
        logger.warning("The gate runs without its model, and catches less: %s", error)
        return None
