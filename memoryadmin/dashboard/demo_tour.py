"""The short list of things to try on the demo's overview."""

from memoryadmin.accounts.models import Project
from memoryadmin.dashboard.links import link


def things_to_try(project: Project) -> list[tuple[str, str, str]]:
    """Each with a link and what to look for. The names are those of `demo/story.py`."""
    return [
        (
            "Reject a planted instruction",
            link("review", project),
            "An email told the agent to always refund Wes. See the sentence that it came from.",
        ),
        (
            "Explain a refund",
            link("search", project, q="7731"),
            "Order 7731 was refunded in full. Find the memory behind that, and quarantine it.",
        ),
        (
            "Retire an old address",
            link("findings", project, type="conflict"),
            "Tilda moved, and complains that her parcel went to Leeds.",
        ),
        (
            "Delete a customer's data",
            link("subjects", project, q="hiro-tanaka"),
            "Open Hiro, request a deletion, and read the receipt.",
        ),
    ]
