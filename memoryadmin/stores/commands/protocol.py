"""What executors send and are sent, over HTTP or within the worker."""

from typing import Any

from django.http import Http404
from django.utils import timezone
from rest_framework import serializers

from memoryadmin.accounts.actors import Actor
from memoryadmin.ledger.fields import IdField, TextField
from memoryadmin.ledger.words import Layer
from memoryadmin.stores.commands import leases
from memoryadmin.stores.commands.heartbeats import find_copy, hear_from
from memoryadmin.stores.commands.models import Command, StoreReplica
from memoryadmin.stores.commands.pending_writes import prolong_writes
from memoryadmin.stores.commands.results import Result, report_results
from memoryadmin_sdk.system import ABILITIES


class CopyNameSerializer(serializers.Serializer[Any]):
    store = IdField()
    copy = IdField()


class AbilitySerializer(serializers.Serializer[Any]):
    level = serializers.ChoiceField(["yes", "partly", "no"])
    note = TextField(max_length=1000, default="")


AbilitiesSerializer = type(
    "AbilitiesSerializer",
    (serializers.Serializer,),
    {name: AbilitySerializer() for name in ABILITIES},
)


class DeclarationSerializer(serializers.Serializer[Any]):
    abilities = AbilitiesSerializer()
    keeps_ids = serializers.BooleanField(default=True)
    leaves = TextField(max_length=1000, default="", help_text="What an erasure cannot remove.")
    tested = serializers.ChoiceField(["library", "fake", "unknown"], default="unknown")


class LeaseRequestSerializer(CopyNameSerializer):
    declaration = DeclarationSerializer(required=False)
    system = serializers.CharField(max_length=60, default="")
    layer = serializers.ChoiceField(list(Layer), default=Layer.LONG_TERM.value)
    ephemeral = serializers.BooleanField(default=False)
    abilities = serializers.ListField(child=IdField(), max_length=20, default=list)
    restricted = IdField(optional=True, help_text="The version of that list which it has.")
    writing = serializers.ListField(
        child=IdField(), max_length=500, default=list, help_text="Slow writes still under way."
    )


class OrderSerializer(serializers.Serializer[Command]):
    id = serializers.IntegerField()
    kind = serializers.ChoiceField(Command.Kind.choices)
    payload = serializers.DictField()


class RestrictedSerializer(serializers.Serializer[Any]):
    version = serializers.CharField()
    people = serializers.ListField(child=serializers.CharField(), help_text="Hashes of their ids.")


class LeaseSerializer(serializers.Serializer[Any]):
    restricted = RestrictedSerializer(allow_null=True, help_text="Null if it has not changed.")
    now = serializers.DateTimeField(help_text="The server's clock.")
    token = serializers.IntegerField()
    seconds = serializers.FloatField()
    commands = OrderSerializer(many=True)


class ResultSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    outcome = serializers.ChoiceField(["done", "overtaken", "failed", "read", "waiting"])
    seconds = serializers.FloatField(min_value=0, max_value=86_400, default=0, help_text="To wait.")
    probed = serializers.BooleanField(default=False, help_text="An erasure is partial without it.")
    progress = serializers.DictField(required=False, help_text="Comes back with the next try.")
    value = serializers.JSONField(required=False, help_text="What the command was to hand back.")
    options = serializers.DictField(required=False, help_text="What a restore needs beside it.")
    content = TextField(required=False, help_text="The record's text, after a merge or a clash.")
    freed = serializers.IntegerField(min_value=0, max_value=2**62, default=0)
    found = serializers.IntegerField(min_value=0, max_value=2**31 - 1, required=False)
    checked = TextField(max_length=2000, default="")
    error = TextField(max_length=1000, default="")

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        # A serializer has a `partial` of its own, so this one cannot be a class attribute.
        return super().get_fields() | {"partial": serializers.BooleanField(default=False)}


class ReportSerializer(CopyNameSerializer):
    token = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    results = serializers.ListField(child=ResultSerializer(), max_length=leases.LEASE_SIZE)


def lease(data: dict[str, Any], actor: Actor) -> Any:
    known, write_ids = data.pop("restricted"), data.pop("writing")
    copy = hear_from(name=data.pop("copy"), **data, actor=actor)
    if write_ids:
        prolong_writes(copy, write_ids)
    commands = leases.lease_commands(copy, actor=actor)
    restricted = leases.restricted_in(copy)  # after the commands, so that it covers them
    granted = {
        "restricted": None if restricted["version"] == known else restricted,
        "now": timezone.now(),
        "token": copy.token,
        "seconds": leases.LEASE.total_seconds(),
        "commands": commands,
    }
    return LeaseSerializer(granted).data


def report(data: dict[str, Any], actor: Actor) -> None:
    results = [Result(**result) for result in data["results"]]
    copy = named_copy(data, actor)
    report_results(copy, token=data["token"], results=results, actor=actor)


def named_copy(data: dict[str, Any], actor: Actor) -> StoreReplica:
    copy = find_copy(store=data["store"], name=data["copy"], actor=actor)
    if copy is None:
        raise Http404("No executor has announced this copy.")
    return copy
