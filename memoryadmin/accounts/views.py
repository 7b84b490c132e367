"""Pages outside any project: signing in, joining, one's own account."""

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.views import LoginView, LogoutView, redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET

from memoryadmin.accounts.access import PageRequest, public, signed_in
from memoryadmin.accounts.actions import accept_invitation, create_project
from memoryadmin.accounts.forms import CredentialsForm, ProjectForm
from memoryadmin.accounts.models import Invitation, User
from memoryadmin.accounts.sign_in import spend_sign_in_link
from memoryadmin.accounts.tokens import token_digest
from memoryadmin.core.pages import reporting

sign_in = public(LoginView.as_view(template_name="accounts/sign_in.html"))
sign_out = public(LogoutView.as_view())


@public
@require_GET
def sign_in_by_link(request: HttpRequest, token: str) -> HttpResponse:
    if user := spend_sign_in_link(token):
        login(request, user)
    elif not request.user.is_authenticated:
        messages.error(request, "That sign-in link was already used, or has expired.")
    return redirect("home")


@public
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitations = Invitation.objects.filter(expires_at__gt=timezone.now())
    invitation = invitations.filter(digest=token_digest(token)).first()
    if invitation is None:
        messages.error(request, "That invitation was already used, withdrawn, or has expired.")
        return redirect("sign-in")

    user = User.objects.filter(email=invitation.email).first()
    if user and user != request.user:
        # The link alone must not open an account that already exists.
        messages.info(request, f"Sign in as {invitation.email} to accept the invitation.")
        return redirect_to_login(request.path)

    form = CredentialsForm(request.POST or None, instance=User(email=invitation.email))
    if request.method == "POST" and (user or form.is_valid()):
        with reporting(request, f"Welcome to {invitation.project.name}."):
            user = user or form.user_with_password()
            accept_invitation(invitation, user=user)
            login(request, user)
        return redirect(invitation.project)
    context = {"invitation": invitation, "form": None if user else form}
    return render(request, "accounts/join.html", context)


@signed_in
def home(request: PageRequest) -> HttpResponse:
    return redirect(request.user.projects().first() or "projects")


@signed_in
def projects(request: PageRequest) -> HttpResponse:
    form = ProjectForm(request.POST or None)
    if request.method == "POST" and not request.user.is_owner:
        raise PermissionDenied("Only the installation's owner creates projects.")
    if form.is_valid():
        with reporting(request, "Project created."):
            project = create_project(form.cleaned_data["name"], creator=request.user)
            return redirect(project)
    context = {"projects": request.user.projects(), "form": form}
    return render(request, "accounts/projects.html", context)


@signed_in
def account(request: PageRequest) -> HttpResponse:
    form = CredentialsForm(request.POST or None, instance=User.objects.get(pk=request.user.pk))
    if form.is_valid():
        user = form.user_with_password()
        user.save()
        update_session_auth_hash(request, user)
        messages.success(request, f"Saved. You can sign in as {user.email} with this password.")
        return redirect("home")
    return render(request, "accounts/account.html", {"form": form})
