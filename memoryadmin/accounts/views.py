"""Pages outside any project: signing in, joining, one's own account."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView, redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from memoryadmin.accounts import sessions
from memoryadmin.accounts.access import PageRequest, public, signed_in
from memoryadmin.accounts.actions import accept_invitation, audit_account, create_project
from memoryadmin.accounts.backends import may_sign_in_locally
from memoryadmin.accounts.ended_sessions import UNDONE
from memoryadmin.accounts.forms import CredentialsForm, ProjectForm, SignInForm
from memoryadmin.accounts.models import Invitation, RecoveryCode, User
from memoryadmin.accounts.sign_in import spend_sign_in_link
from memoryadmin.accounts.throttle import with_throttled_page
from memoryadmin.accounts.tokens import token_digest
from memoryadmin.core.pages import reporting
from memoryadmin.core.shown_once import take_secret


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        is_undone = self.request.session.get(UNDONE) == self.get_redirect_url()
        return super().get_context_data(provider=settings.OIDC, is_undone=is_undone, **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return sessions.pass_first_factor(self.request, form.get_user(), self.get_success_url())


sign_in = public(with_throttled_page(SignIn.as_view()))
sign_out = public(LogoutView.as_view())


@public
@require_GET
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    user = spend_sign_in_link(token)
    if user and may_sign_in_locally(user):
        return sessions.pass_first_factor(request, user, "/")
    if user:
        messages.error(request, "This account must use company sign-in.")
    elif not request.user.is_authenticated:
        messages.error(
            request, "That sign-in link was already used, or has expired. Ask for a new one."
        )
    return redirect("home")


@public
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitations = Invitation.objects.filter(expires_at__gt=timezone.now())
    invitation = invitations.filter(digest=token_digest(token)).first()
    if invitation is None:
        messages.error(request, "That invitation was already used, was withdrawn, or has expired.")
        return redirect("sign-in")

    user = User.objects.filter(email=invitation.email).first()
    needs_company = settings.OIDC is not None and settings.OIDC.is_only_way
    if (user or needs_company) and user != request.user:
        # The link alone must not open an account that exists, or one that is the company's to open.
        messages.info(request, f"Sign in as {invitation.email} to accept the invitation.")
        return redirect_to_login(request.path)

    form = CredentialsForm(request.POST or None, instance=User(email=invitation.email))
    if request.method == "POST" and (user or form.is_valid()):
        with reporting(request, f"Welcome to {invitation.project.name}."):
            accept_invitation(invitation, user=user or form.user_with_password())
            if not user:
                overview = invitation.project.get_absolute_url()
                return sessions.pass_first_factor(request, form.instance, overview)
        return redirect(invitation.project)
    context = {"invitation": invitation, "form": None if user else form, "provider": settings.OIDC}
    return render(request, "accounts/join.html", context)


@signed_in
def home(request: PageRequest) -> HttpResponse:
    return redirect(request.user.projects().first() or "projects")


@signed_in
def projects(request: PageRequest) -> HttpResponse:
    form = ProjectForm(request.POST or None)
    if request.method == "POST" and not request.user.is_owner:
        raise PermissionDenied("Only the owner of this installation can create a project.")
    if form.is_valid():
        with reporting(request, "Project created."):
            project = create_project(form.cleaned_data["name"], creator=request.user)
            return redirect(project)
    context = {"projects": request.user.projects(), "form": form}
    return render(request, "accounts/projects.html", context)


@signed_in
@never_cache
def account(request: PageRequest) -> HttpResponse:
    if recovery := take_secret(request):
        return render(request, "accounts/recovery_codes.html", recovery)
    may_change = sessions.may_change_credentials(request)
    if request.method == "POST" and not may_change:
        messages.error(request, sessions.NOT_FRESH)
    user = User.objects.get(pk=request.user.pk)
    form = CredentialsForm(request.POST or None, instance=user)
    if may_change and form.is_valid():
        with transaction.atomic():
            form.user_with_password().save(update_fields=["email", "password"])
            audit_account("account.password_set", user)
        sessions.keep_this_one(request, user)
        messages.success(request, f"Saved. You can sign in as {user.email} with this password.")
        return redirect("home")
    context = {
        "form": form,
        "may_change": may_change,
        "provider": settings.OIDC,
        "ends_at": request.session.get_expiry_date(),
        "needs_two_factor": settings.REQUIRE_TWO_FACTOR,
        "recovery_codes": RecoveryCode.objects.filter(factor__user=user).count(),
    }
    return render(request, "accounts/account.html", context)
