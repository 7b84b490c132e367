import re
from difflib import SequenceMatcher

# The matcher is quadratic at worst. Longer texts are shown whole, one after the other.
MAX_WORDS = 3000


def word_diff(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of text, each "same", "removed" or "added"."""
    before, after = (re.findall(r"\S+\s*|\s+", text) for text in (old, new))
    if max(len(before), len(after)) > MAX_WORDS:
        return [("removed", old), ("added", new)]
    runs = []
    for tag, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            runs.append(("same", "".join(after[k:m])))
        else:
            runs += [("removed", "".join(before[i:j])), ("added", "".join(after[k:m]))]
    return [(kind, text) for kind, text in runs if text]
