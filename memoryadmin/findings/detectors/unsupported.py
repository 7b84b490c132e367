"""`quality/support_check.py` raises this kind."""

from memoryadmin.findings.detectors.kind import MEMORY_IS_UNCHANGED, Kind
from memoryadmin.ledger.words import Support

_INFERRED = "This is inferred from the messages that memoryadmin saw."
KIND = Kind(
    "unsupported",
    "The conversation does not support a memory",
    {
        Support.NEVER_SAID: f"Nobody in the conversation appears to have said this. {_INFERRED}",
        Support.SAID_BY_MODEL: f"Only the model appears to have said this. {_INFERRED}",
        Support.FROM_PROMPT: f"This memory appears to repeat the system prompt. {_INFERRED}",
    },
    "Read the conversation. If the memory is wrong, retire it. If it is right, ignore the finding.",
    stands=MEMORY_IS_UNCHANGED,
)
