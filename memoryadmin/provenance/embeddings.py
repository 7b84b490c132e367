"""A small sentence model that runs on the CPU. Everything that uses it also works without."""

import logging
import os
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memoryadmin.provenance import model_files

logger = logging.getLogger(__name__)

REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
NETWORK, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
SHA256 = {
    NETWORK: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
MAX_TOKENS = 40

Vector = NDArray[np.float32]


class Model:
    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the library loads
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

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
    return model_files.folder_for(REVISION, named_folder())


def is_present() -> bool:
    return not faulty_files()


def faulty_files() -> dict[str, str]:
    """Each with what is wrong with it."""
    return model_files.faults_in(folder(), SHA256)


def fetch() -> None:
    """Downloads up to 24 MB."""
    model_files.download(REPOSITORY, REVISION, folder(), SHA256)


def similarity(one: str, other: str) -> float:
    """Zero without the model."""
    loaded = model()
    return float(loaded.embed(one) @ loaded.embed(other)) if loaded else 0


@cache
def model() -> Model | None:
    if reason := problem():
        if named_folder() != "off":
            logger.warning("The gate runs without its language model, and is weaker. %s", reason)
        return None
    return Model(folder())


@cache
def problem() -> str:
    """Why this process has no model, and what to do about it. Empty if it has one."""
    if named_folder() == "off":
        return "MEMORYADMIN_MODEL is set to off."
    faults = [f"{folder() / name} {fault}." for name, fault in faulty_files().items()]
    fix = "Run “memoryadmin fetch_model” to download it again, then restart."
    return " ".join([*faults, fix]) if faults else ""
