from typing import Any

from django import forms

from memoryadmin.replays.endpoints import LIMITS, MAX_KEY_LENGTH


def _amount(name: str, label: str, help_text: str) -> forms.IntegerField:
    least, most = LIMITS[name]
    error = f"Enter a whole number from {least:,} to {most:,}."
    errors = dict.fromkeys(("required", "invalid", "min_value", "max_value"), error)
    return forms.IntegerField(
        label=label, help_text=help_text, min_value=least, max_value=most, error_messages=errors
    )


class EndpointForm(forms.Form):
    address = forms.CharField(
        max_length=500,
        help_text="The base URL of an OpenAI-compatible API. It usually ends in /v1.",
        widget=forms.TextInput({"placeholder": "https://api.openai.com/v1", "autocomplete": "off"}),
        error_messages={"required": "Enter the endpoint's address."},
    )
    model = forms.CharField(
        max_length=200,
        help_text="A replay tells the most if this is the model that your agent uses.",
        error_messages={"required": "Enter the model's name."},
    )
    key = forms.CharField(
        label="API key",
        required=False,
        max_length=MAX_KEY_LENGTH,
        help_text="It is stored encrypted, and never shown again. A local server may need none.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    remove_key = forms.BooleanField(label="Remove the saved key", required=False)
    daily_calls = _amount(
        "daily_calls", "Calls a day", "A replay takes 10, and a second opinion 1."
    )
    daily_tokens = _amount("daily_tokens", "Tokens a day", "For prompts and answers together.")
    answer_tokens = _amount(
        "answer_tokens", "Tokens for one answer", "A model that reasons first may need more."
    )

    def __init__(self, *args: Any, has_key: bool, **options: Any) -> None:
        super().__init__(*args, **options)
        if has_key:
            self.fields["key"].help_text = (
                "A key is saved. Leave this empty to keep it. "
                "If you change the address, enter the key again."
            )
        else:
            del self.fields["remove_key"]


class ReplayForm(forms.Form):
    memory = forms.UUIDField()
    part = forms.CharField(required=False, max_length=12)
