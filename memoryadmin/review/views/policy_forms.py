"""The policy editor's forms. They carry text; `policy.documents` says what is valid."""

from typing import Any

from django import forms
from django.http import QueryDict

from memoryadmin.ledger.queries import choices
from memoryadmin.ledger.words import Kind
from memoryadmin.review.labels import AUDIENCES, ORIGINS
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.review.signals import SIGNALS

Document = dict[str, Any]

_KINDS = [
    (Kind.SEMANTIC.value, "Facts (semantic)"),
    (Kind.EPISODIC.value, "Events (episodic)"),
    (Kind.PROCEDURAL.value, "Instructions (procedural)"),
]


class NamesField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]


def _boxes(options: list[tuple[str, str]], label: str) -> forms.MultipleChoiceField:
    widget = forms.CheckboxSelectMultiple
    return forms.MultipleChoiceField(choices=options, required=False, widget=widget, label=label)


class RuleForm(forms.Form):
    name = forms.CharField(max_length=60, required=False)
    verdict = forms.ChoiceField(choices=choices(Verdict), label="What to do with the write")
    expire_days = forms.IntegerField(required=False, label="If allowed, days to keep it")
    reviewers = forms.TypedChoiceField(
        choices=[(1, "One"), (2, "Two")], coerce=int, label="If held, reviewers needed"
    )
    stores = NamesField(label="Only in these stores")
    signals = _boxes(
        [(name, m.LABEL) for name, m in SIGNALS.items()], "Only if all of these are true"
    )
    scopes = _boxes(
        [(str(s), who.capitalize()) for s, who in AUDIENCES.items()], "Only if written for"
    )
    kinds = _boxes(_KINDS, "Only these kinds of memory")
    sources = _boxes([(str(s), what.capitalize()) for s, what in ORIGINS.items()], "Only if from")


class SettingsForm(forms.Form):
    trusted_tools = NamesField(
        help_text="Tools that only your own systems control, such as: crm_*, get_order. "
        "Their results are not treated as outside content."
    )
    untrusted_tools = NamesField(
        help_text="The default rules hold every write that comes from these tools."
    )
    hold_days = forms.IntegerField(
        label="Days that a held write waits before it is discarded", required=False
    )


def rule_forms(document: Document) -> list[RuleForm]:
    return [RuleForm(initial=rule, prefix=f"r{n}") for n, rule in enumerate(document["rules"])]


def read_document(data: QueryDict) -> Document:
    """As it was typed, with the button that was pressed applied."""
    rules: list[Document] = []
    while f"r{len(rules)}-verdict" in data:
        rules.append(_cleaned(RuleForm(data, prefix=f"r{len(rules)}")))
    for place in range(len(rules)):
        if data.get("up") == str(place) and place:
            rules.insert(place - 1, rules.pop(place))
        elif data.get("down") == str(place):
            rules.insert(place + 1, rules.pop(place))
        elif data.get("remove") == str(place):
            del rules[place]
    if "add" in data:
        rules.insert(0, {"name": "", "verdict": Verdict.HOLD.value})
    return _cleaned(SettingsForm(data)) | {"rules": rules}


def _cleaned(form: forms.Form) -> Document:
    """What the form cannot read stays as text, for the policy's own check to name."""
    form.is_valid()
    return form.cleaned_data | {name: form[name].data for name in form.errors}
