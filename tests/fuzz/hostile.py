"""Awkward values, and ways to work them into good input.

FUZZ_SEED picks other inputs, and FUZZ_SCALE=10 makes the marked tests ten times as long.
"""

import json
import os
import re
from contextlib import suppress

import pytest

SEED = int(os.environ.get("FUZZ_SEED", "1"))
SCALE = float(os.environ.get("FUZZ_SCALE", "1"))

NUMBERS = [0, -1, 1, 2**31, 2**53, 2**63 - 1, 2**63, -(2**63), 10**30, 10**400, 0.5, 1e39, 1e308]
NUMBERS += [float("nan"), float("inf"), 5e-324]
TIMES = [
    *("0001-01-01", "9999-12-31", "2026-02-30", "0001-01-01T00:00:00Z", "1969-12-31T23:59:59Z"),
    *("9999-12-31T23:59:59.999999Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]
TEXTS = [
    *("", " ", "\0", "a\0b", "\ud800", "a\udfffb", "\n", "a\r\nb", "\u202e", "İß", "😀" * 300),
    *("²", "٣", "①", "9" * 5000, "1e999999999", "NaN", "x" * 300, "x" * 5000, "a b " * 700),
    *("%", "%s{0}", "\\", "*", '"', "'", "a:b OR (", "NEAR(", "-", "..", "a/../b", "$.[", "(?<"),
    *("{", "[{", "[1", '{"a":', "null", "<b>", "[masked ", "password=hunter22!", "a" * 33),
    *("[" * 150 + "]" * 150, "[" * 400 + "]" * 400, '{"a":' * 900 + "1" + "}" * 900, "[" * 5000),
    *(f"[{'9' * 5000}]", "4111 1111 1111 1111", "00000000-0000-0000-0000-000000000000"),
    *TIMES,
    *map(str, NUMBERS),
]
SHAPES = [None, True, False, [], {}, [[]], [{}], [None], [1, "a"], {"": ""}, {"\0": "\0"}]

# Some libraries send Python's repr, which can spell more than JSON.
LITERALS = ["b'\\xff'", "{1, 2}", "...", "1j", "(1, 2)", "{(1,): 2}", "{1: 2, 'a': 3}", "1e999"]
LITERALS += ["0x" + "f" * 5000, "9" * 400 + "+1j", "'\\ud800'", "{[]: 1}", "-" * 3000 + "1"]


def sizes(quick, long):
    """A test's `count`: a small one in every run, and a large one under the marker."""
    marked = pytest.param(round(long * SCALE), marks=pytest.mark.fuzz, id="long")
    return pytest.mark.parametrize("count", [pytest.param(quick, id="quick"), marked])


def awkward(chance, like=None):
    """More often than not of the same type as `like`, so that it passes the first check."""
    if isinstance(like, str | int | float) and chance.random() < 0.6:
        return chance.choice(TEXTS if isinstance(like, str) else NUMBERS)
    return chance.choice(chance.choice([TEXTS, NUMBERS, SHAPES, SHAPES]))


def mutated(value, chance, donors=()):
    """A copy with one change somewhere inside, even within JSON text. `donors` are real members."""
    if isinstance(value, str) and value.startswith(("{", "[")) and chance.random() < 0.85:
        if chance.random() < 0.1 and (quoted := [*re.finditer(r"([\"'])[^\"']*\1", value)]):
            start, end = chance.choice(quoted).span()
            return value[:start] + chance.choice(LITERALS) + value[end:]
        with suppress(ValueError, RecursionError):
            inner = mutated(json.loads(value), chance, donors)
            return json.dumps(inner) if chance.random() < 0.9 else inner
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        return _with_one_member_changed(value.copy(), chance, donors)
    roll = chance.random()
    if isinstance(value, str) and roll < 0.3:
        at = chance.randint(0, len(value))
        return value[:at] + chance.choice(["", chance.choice(TEXTS) + value[at:]])
    if roll > 0.9:
        for _ in range(chance.choice([1, 1, 1, 20, 250, 600])):
            value = [value] if roll > 0.95 else {"content": value}
        return value
    return chance.choice(donors)[1] if donors and roll > 0.75 else awkward(chance, value)


def _with_one_member_changed(value, chance, donors):
    is_list, roll = isinstance(value, list), chance.random()
    key = chance.randrange(len(value)) if is_list else chance.choice(list(value))
    if roll < 0.8:
        value[key] = mutated(value[key], chance, donors)
    elif roll < 0.86:
        del value[key]
    elif is_list:
        value += [value[key]] * chance.choice([1, 3])
    elif donors and roll < 0.97:
        name, item = chance.choice(donors)
        value[name] = item if chance.random() < 0.5 else awkward(chance, item)
    else:
        value[chance.choice(["", f"{key}."]) + chance.choice(TEXTS)] = value[key]
    return value


def damaged(body, chance):
    body = bytearray(body)
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = chance.randint(0, chance.choice([min(12, len(body)), len(body), len(body)]))
        noise = [b"", b"\0", b"\xff" * 9, b"\xed\xa0\x80", chance.randbytes(1), body[:at][-40:]]
        body[at : at + chance.choice([0, 1, 1, 1, 9, len(body)])] = chance.choice(noise)
    return bytes(body)
