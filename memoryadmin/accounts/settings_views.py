"""A project's members and keys."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from memoryadmin.accounts import actions
from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.forms import InvitationForm, KeyForm, RoleForm
from memoryadmin.accounts.models import User
from memoryadmin.accounts.roles import Permission, Role
from memoryadmin.core.pages import public_url, reporting


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def members(request: PageRequest) -> HttpResponse:
    form, link = InvitationForm(request.POST or None), ""
    if form.is_valid():
        with reporting(request, "Invitation created."):
            _, token = actions.invite_member(**form.cleaned_data, actor=request.actor)
            form, link = InvitationForm(), public_url(request, reverse("join", args=[token]))
    context = {
        "form": form,
        "link": link,
        "roles": Role.choices,
        "owner": User.objects.filter(is_owner=True).first(),
        "members": request.project.members.select_related("user").order_by("user__email"),
        "invitations": request.project.invitations.order_by("email"),
    }
    return render(request, "accounts/members.html", context)


@page(POST=Permission.ADMINISTER)
def change_role(request: PageRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(request.project.members, pk=pk)
    form = RoleForm(request.POST)
    if form.is_valid():
        with reporting(request, "Role changed."):
            actions.change_role(member, **form.cleaned_data, actor=request.actor)
    return redirect("members", request.project.slug)


@page(POST=Permission.ADMINISTER)
def remove_member(request: PageRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(request.project.members, pk=pk)
    with reporting(request, "Member removed."):
        actions.remove_member(member, actor=request.actor)
    return redirect("members", request.project.slug)


@page(POST=Permission.ADMINISTER)
def withdraw_invitation(request: PageRequest, pk: int) -> HttpResponse:
    invitation = get_object_or_404(request.project.invitations, pk=pk)
    with reporting(request, "Invitation withdrawn."):
        actions.withdraw_invitation(invitation, actor=request.actor)
    return redirect("members", request.project.slug)


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def keys(request: PageRequest) -> HttpResponse:
    form, token = KeyForm(request.POST or None), ""
    if form.is_valid():
        with reporting(request, "Key created."):
            _, token = actions.create_key(**form.cleaned_data, actor=request.actor)
            form = KeyForm()
    context = {
        "form": form,
        "token": token,
        "keys": request.project.keys.order_by("-pk"),
    }
    return render(request, "accounts/keys.html", context)


@page(POST=Permission.ADMINISTER)
def revoke_key(request: PageRequest, pk: int) -> HttpResponse:
    key = get_object_or_404(request.project.keys, pk=pk)
    with reporting(request, "Key revoked. It stopped working at once."):
        actions.revoke_key(key, actor=request.actor)
    return redirect("keys", request.project.slug)
