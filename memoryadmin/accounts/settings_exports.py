"""The lists on the Members and API keys pages, as CSV. No column holds a secret or its hash."""

from django.db.models import OuterRef, Q, Subquery, Value
from django.db.models.functions import Coalesce

from memoryadmin.accounts import departures
from memoryadmin.accounts.access import PageRequest
from memoryadmin.accounts.models import User
from memoryadmin.core.list_exports import Export, offer_export
from memoryadmin.core.spreadsheets import csv_download

_KEY_COLUMNS = {
    "Name": "name",
    "Ends in": "ending",
    "Role": "role",
    "Stores": "stores",
    "Created": "created_at",
    "Stops working": "expires_at",
    "Revoked": "revoked_at",
}


def offer_key_export(request: PageRequest) -> None:
    offer_export(request, request.project.keys.order_by("-pk"), _KEY_COLUMNS)


def offer_member_exports(request: PageRequest) -> None:
    """The page has several lists, and `?list=` says which."""
    project = request.project
    match request.GET.get("list"):
        case "invitations":
            columns = {"Email": "email", "Role": "role", "Link expires": "expires_at"}
            offer_export(request, project.invitations.order_by("email"), columns)
        case "groups":
            columns = {"Group": "group", "Role": "role"}
            offer_export(request, project.group_roles.order_by("group"), columns)
        case "leftovers" if "export" in request.GET:
            rows = [(each.name, each.made_by) for each in departures.leftovers(project)]
            raise Export(csv_download("leftovers", ["What", "Left by"], rows))
        case _:
            role = Subquery(project.members.filter(user=OuterRef("pk")).values("role"))
            users = User.objects.filter(Q(is_owner=True) | Q(pk__in=project.members.values("user")))
            with_roles = users.annotate(role=Coalesce(role, Value("owner"))).order_by("email")
            offer_export(request, with_roles, {"Email": "email", "Role": "role"})
