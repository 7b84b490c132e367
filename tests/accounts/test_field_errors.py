import pytest
from django import forms
from django.template.loader import render_to_string

from tests.cast import text_of


@pytest.mark.parametrize(
    ("kind", "options", "typed", "error"),
    [
        (forms.CharField, {}, "", "Fill in “Days to wait”."),
        (forms.CharField, {"max_length": 2}, "abc", "Shorten “Days to wait” to 2 characters."),
        (forms.IntegerField, {}, "1.5", "“Days to wait” must be a whole number."),
        (forms.FloatField, {}, "x", "“Days to wait” must be a number."),
        (forms.IntegerField, {"max_value": 9}, "10", "“Days to wait” must be 9 or less."),
        (forms.EmailField, {}, "kim", "“Days to wait” must be an address such as kim@"),
        (forms.ChoiceField, {"choices": [(1, 1)]}, "2", "options that “Days to wait” offers."),
        (forms.CharField, {"error_messages": {"required": "Say when."}}, "", "Say when."),
    ],
)
def test_an_error_names_the_field_by_its_label(kind, options, typed, error):
    form = forms.Form({"hold_days": typed})
    form.fields["hold_days"] = kind(label="Days to wait", **options)
    assert error in text_of(render_to_string("parts/fields.html", {"form": form}))
