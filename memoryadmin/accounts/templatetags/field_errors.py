"""Django's own form errors, reworded to name the field by its label and say what to enter."""

from django import forms, template
from django.core.exceptions import ValidationError
from django.utils.functional import Promise

register = template.Library()

_BY_CODE = {
    "invalid_choice": "Choose one of the options that “{label}” offers.",
    "max_length": "Shorten “{label}” to {limit_value:,} characters. It has {show_value:,}.",
    "min_length": "“{label}” needs at least {limit_value:,} characters.",
    "max_value": "“{label}” must be {limit_value} or less.",
    "min_value": "“{label}” must be {limit_value} or more.",
    "null_characters_not_allowed": "“{label}” has a character that cannot be stored. Retype it.",
}
# The first class that fits is used, so a subclass comes before its parent.
_MISSING: dict[type[forms.Field], str] = {
    forms.BooleanField: "Tick “{label}”.",
    forms.FileField: "Choose a file for “{label}”.",
    forms.MultipleChoiceField: "Choose at least one option for “{label}”.",
    forms.ChoiceField: "Choose an option for “{label}”.",
    forms.Field: "Fill in “{label}”.",
}
_INVALID: dict[type[forms.Field], str] = {
    forms.EmailField: "“{label}” must be an address such as kim@example.com.",
    forms.URLField: "“{label}” must be an address such as https://example.com.",
    forms.DateField: "“{label}” must be a date such as 2026-03-31.",
    forms.FloatField: "“{label}” must be a number.",
    forms.DecimalField: "“{label}” must be a number.",
    forms.IntegerField: "“{label}” must be a whole number.",
    forms.Field: "“{label}” is not in the expected form. Check it.",
}


@register.filter
def plain_errors(field: forms.BoundField) -> str:
    errors = field.form.errors.as_data().get(field.name, [])
    return " ".join(_reworded(error, field) for error in errors)


def _reworded(error: ValidationError, field: forms.BoundField) -> str:
    code = error.code or ""
    by_class = {"required": _MISSING, "invalid": _INVALID}.get(code, {})
    fitting = (text for kind, text in by_class.items() if isinstance(field.field, kind))
    wording = next(fitting, _BY_CODE.get(code))
    # Django's messages are translated lazily. One that a form wrote itself is a plain string.
    if not (wording and isinstance(error.message, Promise)):
        return " ".join(error.messages)
    return wording.format_map({**(error.params or {}), "label": field.label})
