from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.password_validation import validate_password

from memoryadmin.accounts.actions import MAX_OVERLAP_HOURS, USUAL_OVERLAP_HOURS
from memoryadmin.accounts.makers import ItemKind
from memoryadmin.accounts.models import User
from memoryadmin.accounts.roles import KeyRole, Role


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The email address or the password is wrong.",
    }


class ProjectForm(forms.Form):
    name = forms.CharField(max_length=80)


class InvitationForm(forms.Form):
    email = forms.EmailField(max_length=254)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.REVIEWER)


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices)


class LeftoverForm(forms.Form):
    kind = forms.ChoiceField(choices=[(kind.value, kind.value) for kind in ItemKind])
    id = forms.IntegerField()


class GroupRoleForm(forms.Form):
    group = forms.CharField(max_length=255)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.VIEWER)


class RotationForm(forms.Form):
    overlap_hours = forms.IntegerField(
        label="Hours until the old key stops working",
        min_value=0,
        max_value=MAX_OVERLAP_HOURS,
        initial=USUAL_OVERLAP_HOURS,
    )


class KeyForm(forms.Form):
    name = forms.CharField(max_length=80)
    role = forms.ChoiceField(choices=KeyRole.choices)
    stores = forms.CharField(
        label="Limit to these stores",
        required=False,
        widget=forms.TextInput({"placeholder": "Optional: support, notes", "size": 28}),
    )

    def clean_stores(self) -> list[str]:
        return [name.strip() for name in self.cleaned_data["stores"].split(",") if name.strip()]


class CredentialsForm(forms.ModelForm[User]):
    """Sets the email address and password of a new or existing user."""

    new_password = forms.CharField(
        strip=False,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 10 characters.",
    )

    class Meta:
        model = User
        fields = ["email"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A member's address is the one that was invited; colleagues recognise them by it.
        self.fields["email"].disabled = not self.instance.is_owner

    def clean_email(self) -> str:
        return str(self.cleaned_data["email"]).lower()

    def user_with_password(self) -> User:
        self.instance.set_password(self.cleaned_data["new_password"])
        return self.instance
