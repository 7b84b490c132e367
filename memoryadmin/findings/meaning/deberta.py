"""DeBERTa-v3's encoder in NumPy, for short sequences (He et al. 2021, disentangled attention)."""

import json
import math
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LAYERS, HEADS, WIDTH = 12, 6, 384
# The model puts greater distances into logarithmic buckets, which this encoder leaves out.
MAX_TOKENS = 128

_HEAD_WIDTH = WIDTH // HEADS
_SCALE = 1 / math.sqrt(3 * _HEAD_WIDTH)  # a score is the sum of three products

Floats = NDArray[np.float32]


class Encoder:
    def __init__(self, path: Path) -> None:
        self._weights = _mapped(path)
        table = self._weights["encoder.rel_embeddings.weight"]
        middle = len(table) // 2
        near = table[middle - MAX_TOKENS + 1 : middle + MAX_TOKENS]
        distances = self._normalised("encoder.LayerNorm", near)
        # Each layer's view of the distances depends on the weights alone.
        self._distances = {
            name: np.ascontiguousarray(_by_head(self._dense(name, distances)[None])[0].mT)
            for layer in range(LAYERS)
            for role in ("query", "key")
            for name in [f"encoder.layer.{layer}.attention.self.{role}_proj"]
        }

    def states(self, sequences: Sequence[Sequence[int]]) -> Iterator[Floats]:
        """Each layer's output, by sequence and token. The sequences are of one length."""
        words = self._weights["embeddings.word_embeddings.weight"][np.array(sequences)]
        state = self._normalised("embeddings.LayerNorm", words)
        for layer in range(LAYERS):
            name = f"encoder.layer.{layer}"
            attended = self._attended(f"{name}.attention.self", state)
            state = self._added(f"{name}.attention.output", attended, state)
            wide = _gelu(self._dense(f"{name}.intermediate.dense", state))
            state = self._added(f"{name}.output", wide, state)
            yield state

    def logits(self, last_state: Floats) -> Floats:
        """The model's own verdict on each sequence: contradiction, entailment and neutral."""
        return self._dense("classifier", _gelu(self._dense("pooler.dense", last_state[:, 0])))

    def _attended(self, name: str, state: Floats) -> Floats:
        query, key, value = (
            _by_head(self._dense(f"{name}.{role}_proj", state))
            for role in ("query", "key", "value")
        )
        length = state.shape[1]
        within_reach = np.s_[..., MAX_TOKENS - length : MAX_TOKENS + length - 1]
        rows, columns = np.ogrid[:length, :length]
        distance = rows - columns + length - 1
        scores = query @ key.mT
        scores += (query @ self._distances[f"{name}.key_proj"][within_reach])[..., rows, distance]
        scores += (key @ self._distances[f"{name}.query_proj"][within_reach])[
            ..., columns, distance
        ]
        scores -= scores.max(axis=-1, keepdims=True)
        scores *= _SCALE
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=-1, keepdims=True)
        attended: Floats = (scores @ value).swapaxes(1, 2).reshape(state.shape)
        return attended

    def _added(self, name: str, inputs: Floats, state: Floats) -> Floats:
        return self._normalised(f"{name}.LayerNorm", self._dense(f"{name}.dense", inputs) + state)

    def _dense(self, name: str, inputs: Floats) -> Floats:
        # As one matrix, the batch reads each weight once.
        outputs = inputs.reshape(-1, inputs.shape[-1]) @ self._weights[f"{name}.weight"].T
        outputs += self._weights[f"{name}.bias"]
        return outputs.reshape(*inputs.shape[:-1], -1)

    def _normalised(self, name: str, inputs: Floats) -> Floats:
        outputs: Floats = inputs - inputs.mean(axis=-1, keepdims=True)
        outputs /= np.sqrt(np.vecdot(outputs, outputs) / WIDTH + 1e-7)[..., None]
        outputs *= self._weights[f"{name}.weight"]
        outputs += self._weights[f"{name}.bias"]
        return outputs


def _by_head(state: Floats) -> Floats:
    return state.reshape(len(state), -1, HEADS, _HEAD_WIDTH).swapaxes(1, 2)


def _gelu(inputs: Floats) -> Floats:
    """The usual approximation by tanh, since NumPy has no erf. Its steps share one array."""
    outputs = inputs * inputs
    outputs *= 0.044715 * math.sqrt(2 / math.pi)
    outputs += math.sqrt(2 / math.pi)
    outputs *= inputs
    np.tanh(outputs, out=outputs)
    outputs += 1
    outputs *= inputs
    outputs *= 0.5
    return outputs


def _mapped(path: Path) -> dict[str, Floats]:
    """A safetensors file's arrays. Two thirds of it is the vocabulary, which is mostly not read."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name.removeprefix("deberta."): np.frombuffer(
            data, "<f4", math.prod(entry["shape"]), start + entry["data_offsets"][0]
        ).reshape(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }
