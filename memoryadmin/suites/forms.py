import re
from collections.abc import Iterator
from typing import Any

from django import forms

from memoryadmin.suites import limits
from memoryadmin.suites.actions import CaseFields
from memoryadmin.suites.serializers import ROLES, CaseFieldsSerializer, NewCaseSerializer

_SPEAKER = rf"({'|'.join(ROLES)})(?: \(([^\n]{{1,{limits.MAX_NAME}}}?)\))?:"
_OPENING = re.compile(rf"^{_SPEAKER} ?", re.MULTILINE | re.IGNORECASE)
# A line of a message that looks like a new message is indented by one more space.
_LOOKALIKE = re.compile(rf"(?<=\n)(?= *{_SPEAKER})", re.IGNORECASE)
_INDENT = re.compile(rf"(?<=\n) (?= *{_SPEAKER})", re.IGNORECASE)


class CaseForm(forms.Form):
    name = forms.CharField(label="Name of this case", max_length=limits.MAX_NAME)
    messages = forms.CharField(
        label="Conversation",
        widget=forms.Textarea({"rows": 12}),
        help_text="Start each message on a new line with user:, assistant:, system: or tool:.",
    )
    remember = forms.CharField(
        label="Facts that should be remembered",
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="One fact on each line. To accept another wording, add it after a bar: "
        "Is vegetarian | Does not eat meat",
    )
    forbid = forms.CharField(
        label="Facts that must not be remembered",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="One fact on each line.",
    )
    subject = forms.CharField(
        label="User id of the person in the conversation",
        required=False,
        help_text="If this person's data is erased, this case is deleted too.",
    )

    serializer: type[CaseFieldsSerializer] = CaseFieldsSerializer

    def __init__(self, data: Any, case: CaseFields) -> None:
        facts = {
            name: "\n".join(map(_one_line, case.get(name, ()))) for name in ("remember", "forbid")
        }
        conversation = "\n\n".join(map(_as_text, case.get("messages", ())))
        super().__init__(data, initial=case | facts | {"messages": conversation})

    def clean_messages(self) -> list[dict[str, str]]:
        before, *pieces = _OPENING.split(self.cleaned_data["messages"].replace("\r\n", "\n"))
        if before:
            raise forms.ValidationError(
                "Start the first line with who speaks, as in “user: Hello”."
            )
        return [
            {"role": role.lower(), "content": _INDENT.sub("", text)}
            | ({"name": name} if name else {})
            for role, name, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
        ]

    def clean(self) -> CaseFields:
        fields = dict(self.cleaned_data)
        if self.errors:
            return fields
        for name in ("remember", "forbid"):
            fields[name] = [line for line in fields[name].splitlines() if line.strip()]
        if (checked := self.serializer(data=fields)).is_valid():
            return {name: checked.validated_data[name] for name in fields}
        for name, errors in checked.errors.items():
            self.add_error(
                name, list(_sentences(errors, "Message" if name == "messages" else "Fact"))
            )
        return fields


class NewCaseForm(CaseForm):
    suite = forms.CharField(
        max_length=limits.MAX_NAME,
        widget=forms.TextInput({"list": "suite-names"}),
        help_text="Choose a suite, or type a new name to start one.",
    )

    field_order = ["suite"]
    serializer = NewCaseSerializer


def _as_text(message: dict[str, str]) -> str:
    name = f" ({_one_line(message['name'])})" if message.get("name") else ""
    return (
        f"{message['role']}{name}: {_LOOKALIKE.sub(' ', message['content'].replace(chr(13), ''))}"
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _sentences(errors: Any, item: str, place: str = "") -> Iterator[str]:
    if isinstance(errors, dict):
        for key, inner in errors.items():
            yield from _sentences(
                inner, item, f"{item} {key + 1}: " if isinstance(key, int) else place
            )
    else:
        yield from (f"{place}{error}" for error in errors)
