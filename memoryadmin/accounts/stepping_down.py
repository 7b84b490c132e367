"""Asks first when an administrator's change would take away their own right to undo it."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryadmin.accounts.access import PageRequest
from memoryadmin.accounts.oidc.groups import role_from
from memoryadmin.accounts.roles import Role

BUTTON = "step_down"


def warning(request: PageRequest, new_role: str | None) -> HttpResponse | None:
    """The page that asks, unless they stay an administrator or have answered. None is no role."""
    if request.user.is_owner or new_role == Role.ADMINISTRATOR or BUTTON in request.POST:
        return None
    others = request.project.members.filter(role=Role.ADMINISTRATOR).exclude(user=request.user)
    context = {
        "role": Role(new_role).label.lower() if new_role else "",
        "has_others": others.exists(),
        "sent": [pair for pair in request.POST.items() if pair[0] != "csrfmiddlewaretoken"],
    }
    return render(request, "accounts/step_down.html", context)


def group_warning(request: PageRequest, group: str, role: str | None) -> HttpResponse | None:
    """The same, for someone whose role would follow this change to a group's role."""
    if not request.project.members.filter(user=request.user, from_group=True).exists():
        return None
    roles = {each.group: each.role for each in request.project.group_roles.all()}
    return warning(request, role_from(roles | {group: role}, request.user.identity.groups))


def onward(request: PageRequest) -> HttpResponse:
    """To the Members page, or to the nearest page that they may still open."""
    member = request.project.members.filter(user=request.user).first()
    if request.user.is_owner or (member and member.role == Role.ADMINISTRATOR):
        return redirect("members", request.project.slug)
    return redirect(request.project if member else "projects")
