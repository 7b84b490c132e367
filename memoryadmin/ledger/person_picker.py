"""A form's field for a person, which suggests known ids as the member types."""

from typing import Any

from django import forms


class PersonPicker(forms.TextInput):
    """`static/app.js` fills the page's list `people`. The action still checks the id."""

    def __init__(self, **attrs: Any) -> None:
        super().__init__({"list": "people", "autocomplete": "off", **attrs})
