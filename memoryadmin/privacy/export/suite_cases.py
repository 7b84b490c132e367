"""The conversations of the person's that are saved as test cases, with their facts and results."""

from collections.abc import Collection, Iterator

from memoryadmin.accounts.models import Project
from memoryadmin.ledger.ancestry import Person
from memoryadmin.privacy.export import messages
from memoryadmin.privacy.export.bystanders import Bystanders
from memoryadmin.privacy.export.messages import ASSISTANT, TOOL, USER, Entry
from memoryadmin.privacy.export.omissions import Omissions, Withheld
from memoryadmin.privacy.export.participation import Participation
from memoryadmin.privacy.export.transcript import is_anothers_voice
from memoryadmin.suites.models import Case, Result


def cases_of(
    project: Project,
    people: Collection[Person],
    participation: Participation,
    bystanders: Bystanders | None,
    omissions: Omissions,
) -> Iterator[Entry]:
    """Without `bystanders` no text is shown, as no message is."""
    theirs = {person.canonical for person in people}
    named = project.suite_cases.filter(tenant__in={person.tenant for person in people})
    rows = named.exclude(subject="").order_by("pk").values_list("pk", "tenant", "subject")
    for pk in [pk for pk, tenant, subject in rows if Person(tenant, subject).canonical in theirs]:
        for case in project.suite_cases.filter(pk=pk):
            why = _why_not(case, participation)
            if bystanders is None or why:
                why = why or Withheld.NEEDS_REQUEST
                omissions[why] += 1
                lists = ("messages", "remember", "forbid", "results")
                yield {"name": None, "withheld": why.value} | {name: [] for name in lists}
            else:
                yield _entry(case, bystanders, omissions)


def _why_not(case: Case, participation: Participation) -> Withheld | None:
    """A case keeps its prompt's whole history, so it cannot tell whose each message was."""
    if case.trace_id is None:
        return None
    if not (run := participation.runs.get(case.trace_id)):
        return Withheld.UNATTRIBUTED
    return Withheld.SHARED_CONVERSATION if participation.is_shared(run) else None


def _entry(case: Case, bystanders: Bystanders, omissions: Omissions) -> Entry:
    said = list(_messages(case, bystanders, omissions))
    omissions.update(Withheld(entry["withheld"]) for entry in said if "withheld" in entry)
    # A case is named after a message, and its facts come from any of them.
    has_other_voices = any(e.get("withheld") == Withheld.SHARED_CONVERSATION for e in said)

    def shown(text: str, *, is_anothers: bool = False) -> str | None:
        if text and (is_anothers or has_other_voices or bystanders.may_be_in(text)):
            omissions[Withheld.OTHER_PERSON] += 1
            return None
        return text

    results = Result.objects.filter(case=case).select_related("run").order_by("pk")
    return {
        "name": shown(case.name),
        "messages": said,
        "remember": [fact for fact in map(shown, case.remember) if fact],
        "forbid": [fact for fact in map(shown, case.forbid) if fact],
        "results": [
            {
                "at": result.run.created_at,
                "outcome": result.outcome,
                "fact": shown(result.fact),
                "memory": shown(result.memory, is_anothers=result.quotes_id is not None),
            }
            for result in results
        ],
    }


def _messages(case: Case, bystanders: Bystanders, omissions: Omissions) -> Iterator[Entry]:
    speakers = {each.get("name", "") for each in case.messages if each["role"] == USER} - {""}
    for message in case.messages:
        role, name = message["role"], message.get("name", "")
        if role == TOOL:
            yield messages.of_tool(name) | {"withheld": Withheld.TOOL_RESULT.value}
        elif role not in (USER, ASSISTANT):
            omissions[Withheld.INSTRUCTIONS] += 1
        elif is_anothers_voice(role, name, speakers, bystanders):
            yield messages.withheld_message(role, Withheld.SHARED_CONVERSATION)
        else:
            yield messages.of_message(role, message["content"], bystanders)
