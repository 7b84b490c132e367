import unicodedata


class SuiteError(RuntimeError):
    """The suite could not be run, for the reason given."""

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(map(printable, lines)))


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal or a CI log would obey."""
    return (
        "".join(
            ascii(each)[1:-1]
            if unicodedata.category(each) in ("Cc", "Cf", "Cs", "Zl", "Zp")
            else each
            for each in text
        )
        .replace("##[", "## [")
        .replace("##vso[", "## vso[")
    )
