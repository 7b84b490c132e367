"""Made-up prose with the word frequencies of real prose, so that text indexes do real work."""

import itertools
import random

_COMMON = (
    "the to and a of in is for on with my at that prefers order needs likes from every after "
    "delivery account week morning email invoice flight team plan booking address before"
)
_SYLLABLES = ["".join(pair) for pair in itertools.product("bcdfghklmnprstvw", "aeiou")]
_rng = random.Random(0)
_WORDS = _COMMON.split(" ") + [
    "".join(_rng.choices(_SYLLABLES, k=_rng.randint(2, 4))) for _ in range(20_000)
]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def sentence(rng: random.Random, shortest: int, longest: int) -> str:
    words = rng.choices(_WORDS, cum_weights=_ZIPF, k=rng.randint(shortest, longest))
    return " ".join(words).capitalize() + "."
