"""A project's members and keys."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from memoryadmin.accounts import actions, departures, stepping_down
from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.forms import (
    GroupRoleForm,
    InvitationForm,
    KeyForm,
    LeftoverForm,
    RoleForm,
    RotationForm,
)
from memoryadmin.accounts.makers import ItemKind, with_makers
from memoryadmin.accounts.models import Member, Project, User
from memoryadmin.accounts.oidc import groups
from memoryadmin.accounts.roles import Permission, Role
from memoryadmin.accounts.settings_exports import offer_key_export, offer_member_exports
from memoryadmin.core.errors import Refused
from memoryadmin.core.pages import public_url, reporting
from memoryadmin.core.shown_once import redirect_showing, take_secret
from memoryadmin.core.stale_pages import Facts, refuse_if_stale, snapshot
from memoryadmin.database.locks import write_lock


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def members(request: PageRequest) -> HttpResponse:
    offer_member_exports(request)
    form = InvitationForm(request.POST or None)
    if form.is_valid():
        try:
            invitation, token = actions.invite_member(**form.cleaned_data, actor=request.actor)
        except Refused as refusal:
            form.add_error("email", str(refusal))
        else:
            link = public_url(request, reverse("join", args=[token]))
            here = reverse("members", args=[request.project.slug])
            return redirect_showing(request, here, {"email": invitation.email, "link": link})
    return _members_page(request, form=form, invited=take_secret(request))


def _members_page(request: PageRequest, **shown: object) -> HttpResponse:
    project = request.project
    rows = project.members.select_related("user").order_by("user__email")
    context = {
        "leftovers": departures.leftovers(project),
        "form": InvitationForm(),
        "provider": settings.OIDC,
        "group_form": GroupRoleForm(prefix="mapping"),
        "group_roles": with_makers(
            project, ItemKind.GROUP_ROLE, project.group_roles.order_by("group")
        ),
        "groups_seen": snapshot(_group_facts(project)),
        "roles": Role.choices,
        "owner": User.objects.filter(is_owner=True).first(),
        "members": [(member, snapshot(_member_facts(member))) for member in rows],
        "invitations": with_makers(
            project, ItemKind.INVITATION, project.invitations.order_by("email")
        ),
    }
    return render(request, "accounts/members.html", context | shown)


def _member_facts(member: Member) -> Facts:
    return {"the member's role": member.get_role_display()}


def _group_facts(project: Project) -> Facts:
    mappings = project.group_roles.order_by("group")
    listed = ", ".join(f"{each.group}: {each.get_role_display()}" for each in mappings)
    return {"the list of groups": listed}


@page(POST=Permission.ADMINISTER)
def map_group(request: PageRequest) -> HttpResponse:
    form = GroupRoleForm(request.POST, prefix="mapping")
    if not form.is_valid():
        return _members_page(request, group_form=form)
    if warning := stepping_down.group_warning(request, **form.cleaned_data):
        return warning
    done = "The group has its role. People in it join this project when they next sign in."
    with reporting(request, done), write_lock(request.project.pk):
        refuse_if_stale(request, _group_facts(request.project))
        groups.map_group(**form.cleaned_data, actor=request.actor)
    return stepping_down.onward(request)


@page(POST=Permission.ADMINISTER)
def unmap_group(request: PageRequest, pk: int) -> HttpResponse:
    mapping = get_object_or_404(request.project.group_roles, pk=pk)
    if warning := stepping_down.group_warning(request, mapping.group, None):
        return warning
    done = f"The group “{mapping.group}” no longer gives a role."
    with reporting(request, done), write_lock(request.project.pk):
        refuse_if_stale(request, _group_facts(request.project))
        groups.unmap_group(mapping, actor=request.actor)
    return stepping_down.onward(request)


@page(POST=Permission.ADMINISTER)
def change_role(request: PageRequest, pk: int) -> HttpResponse:
    member, form = get_object_or_404(request.project.members, pk=pk), RoleForm(request.POST)
    if not form.is_valid():
        messages.error(request, "Choose a role from the list.")
        return redirect("members", request.project.slug)
    role = Role(form.cleaned_data["role"])
    if member.user == request.user and (warning := stepping_down.warning(request, role)):
        return warning
    done = f"{member.user.email} now has the {role.label.lower()} role."
    with reporting(request, done), write_lock(request.project.pk):
        member = get_object_or_404(request.project.members, pk=pk)
        refuse_if_stale(request, _member_facts(member))
        actions.change_role(member, role=role, actor=request.actor)
    return stepping_down.onward(request)


@page(POST=Permission.ADMINISTER)
def remove_member(request: PageRequest, pk: int) -> HttpResponse:
    member = get_object_or_404(request.project.members, pk=pk)
    if member.user == request.user and (warning := stepping_down.warning(request, None)):
        return warning
    done = f"{member.user.email} is no longer a member of {request.project.name}."
    with reporting(request, done), write_lock(request.project.pk):
        member = get_object_or_404(request.project.members, pk=pk)
        refuse_if_stale(request, _member_facts(member))
        actions.remove_member(member, actor=request.actor)
    return stepping_down.onward(request)


@page(POST=Permission.ADMINISTER)
def keep_leftover(request: PageRequest) -> HttpResponse:
    form = LeftoverForm(request.POST)
    with reporting(request, "Kept. You are responsible for it from now on."):
        if not form.is_valid():
            raise Refused("Choose what to keep from the list.")
        departures.keep_leftover(**form.cleaned_data, actor=request.actor)
    return redirect("members", request.project.slug)


@page(POST=Permission.ADMINISTER)
def withdraw_invitation(request: PageRequest, pk: int) -> HttpResponse:
    invitation = get_object_or_404(request.project.invitations, pk=pk)
    with reporting(request, "The invitation is withdrawn, and its link no longer works."):
        actions.withdraw_invitation(invitation, actor=request.actor)
    return redirect("members", request.project.slug)


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def keys(request: PageRequest) -> HttpResponse:
    offer_key_export(request)
    project, form = request.project, KeyForm(request.POST or None)
    if form.is_valid():
        try:
            _, token = actions.create_key(**form.cleaned_data, actor=request.actor)
        except Refused as refusal:
            form.add_error("stores", str(refusal))
        else:
            return redirect_showing(request, reverse("keys", args=[project.slug]), token)
    context = {
        "form": form,
        "token": take_secret(request),
        "keys": with_makers(project, ItemKind.KEY, project.keys.order_by("-pk")),
        "leftovers": [each for each in departures.leftovers(project) if each.kind == ItemKind.KEY],
    }
    return render(request, "accounts/keys.html", context)


@page(GET=Permission.ADMINISTER, POST=Permission.ADMINISTER)
def rotate_key(request: PageRequest, pk: int) -> HttpResponse:
    key, form = get_object_or_404(request.project.keys, pk=pk), RotationForm(request.POST or None)
    keys_page = reverse("keys", args=[request.project.slug])
    try:
        actions.check_rotatable(key)
        if not form.is_valid():
            return render(request, "accounts/rotate_key.html", {"key": key, "form": form})
        _, token = actions.rotate_key(key, **form.cleaned_data, actor=request.actor)
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect(keys_page)
    return redirect_showing(request, keys_page, token)


@page(POST=Permission.ADMINISTER)
def revoke_key(request: PageRequest, pk: int) -> HttpResponse:
    key = get_object_or_404(request.project.keys, pk=pk)
    with reporting(request, f"The key “{key.name}” is revoked, and no longer works."):
        actions.revoke_key(key, actor=request.actor)
    return redirect("keys", request.project.slug)
