from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.api import StrictSerializer, validate
from memoryadmin.core.errors import Refused
from memoryadmin.costs.costs import Report
from memoryadmin.costs.models import PriceList
from memoryadmin.costs.prices import MAX_PRICE, price_list_of, set_prices
from memoryadmin.costs.retrievals import Retrievals


class DaysQuery(serializers.Serializer[Any]):
    days = serializers.IntegerField(min_value=1, max_value=3650, default=30)


class RetrievalCostSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    retrievals, tokens = serializers.IntegerField(), serializers.IntegerField()


class SpendingSerializer(serializers.Serializer[Any]):
    input_tokens = serializers.IntegerField(help_text="Extraction included.")
    output_tokens = serializers.IntegerField(help_text="Extraction included.")
    extraction_input_tokens = serializers.IntegerField()
    extraction_output_tokens = serializers.IntegerField()
    memory_tokens = serializers.IntegerField(help_text="An estimate.")
    memory_share = serializers.FloatField(
        allow_null=True, help_text="Of the input outside extraction. An estimate."
    )
    cost = serializers.FloatField(allow_null=True, help_text="Of the tokens that have a price.")
    extraction_cost = serializers.FloatField(allow_null=True)
    currency = serializers.CharField()
    unpriced_tokens = serializers.IntegerField()


class NamedSpendingSerializer(SpendingSerializer):
    name = serializers.CharField(help_text="Empty for the calls that have none.")


class ModelCallsSerializer(serializers.Serializer[Any]):
    total = SpendingSerializer()
    by_release = NamedSpendingSerializer(many=True)
    by_store = NamedSpendingSerializer(many=True)
    by_model = NamedSpendingSerializer(many=True)


class CostsSerializer(serializers.Serializer[Any]):
    model_calls = ModelCallsSerializer(help_text="From the token counts in the spans.")
    tokens = serializers.IntegerField(help_text="Estimated from the length of what was retrieved.")
    never_used, new_memories = serializers.IntegerField(), serializers.IntegerField()
    searches, empty_searches = serializers.IntegerField(), serializers.IntegerField()
    by_agent = RetrievalCostSerializer(many=True)
    by_store = RetrievalCostSerializer(many=True)
    by_memory = RetrievalCostSerializer(many=True)


class PriceSerializer(StrictSerializer):
    input = serializers.FloatField(min_value=0, max_value=MAX_PRICE)
    output = serializers.FloatField(min_value=0, max_value=MAX_PRICE)


class PriceListSerializer(StrictSerializer):
    currency = serializers.CharField(help_text="Three letters, such as USD.")
    prices = serializers.DictField(child=PriceSerializer(), help_text="Of a million tokens.")


class Costs(ProjectAPIView[PriceList]):
    access = {"GET": Permission.VIEW}

    @extend_schema(parameters=[DaysQuery], responses=CostsSerializer)
    def get(self, request: Request) -> Response:
        project = self.actor.project
        retrievals = Retrievals(project, validate(DaysQuery, request.query_params)["days"])
        report = {
            **retrievals.figures(),
            "model_calls": Report(project, retrievals.first_day),
            "by_agent": retrievals.by_agent(),
            "by_store": retrievals.by_store(),
            "by_memory": [cost for _, cost in retrievals.by_memory()],
        }
        return Response(CostsSerializer(report).data)


class Prices(ProjectAPIView[PriceList]):
    """The price of each model. A PUT replaces the whole list."""

    access = {"GET": Permission.VIEW, "PUT": Permission.ADMINISTER}
    serializer_class = PriceListSerializer

    def get(self, request: Request) -> Response:
        return Response(PriceListSerializer(price_list_of(self.actor.project)).data)

    def put(self, request: Request) -> Response:
        try:
            price_list = set_prices(**self.validated(), actor=self.actor)
        except Refused as refusal:
            raise ValidationError({"detail": str(refusal)}) from None
        return Response(PriceListSerializer(price_list).data)
