from collections.abc import Iterable
from typing import Any

from django import forms

from memoryadmin.costs.models import PriceList
from memoryadmin.costs.prices import MAX_MODELS, MAX_PRICE, Price
from memoryadmin.costs.usage_rows import MAX_NAME

MAX_OFFERED = 50  # of the models that have no price yet


def _price_field(label: str) -> forms.FloatField:
    widget = forms.NumberInput({"aria-label": label})
    return forms.FloatField(required=False, min_value=0, max_value=MAX_PRICE, widget=widget)


class PriceForm(forms.Form):
    model = forms.CharField(
        required=False, max_length=MAX_NAME, widget=forms.TextInput({"aria-label": "Model"})
    )
    input = _price_field("Price of input")
    output = _price_field("Price of output")

    def clean(self) -> None:
        missing = [self.cleaned_data.get(side) for side in ("input", "output")].count(None)
        if missing == 1 and not self.errors:
            raise forms.ValidationError("Enter both prices. One of them may be 0.")
        if not (missing or self.cleaned_data.get("model") or self.errors):
            raise forms.ValidationError("Enter the model's name.")


class PriceRows(forms.BaseFormSet[PriceForm]):
    def clean(self) -> None:
        models = [row["model"] for row in self._priced()] if not any(self.errors) else []
        if repeated := [model for model in models if models.count(model) > 1]:
            raise forms.ValidationError(f"“{repeated[0]}” has prices in two rows. Keep one.")

    def prices(self) -> dict[str, Price]:
        return {r["model"]: Price(input=r["input"], output=r["output"]) for r in self._priced()}

    def _priced(self) -> list[dict[str, Any]]:
        return [form.cleaned_data for form in self if form.cleaned_data.get("input") is not None]


def price_rows(data: Any, price_list: PriceList, unpriced: Iterable[str]) -> Any:
    """A row for each model with a price, for each that was called and has none, and one more."""
    most = MAX_MODELS + MAX_OFFERED + 1
    formset = forms.formset_factory(PriceForm, PriceRows, max_num=most, absolute_max=most)
    if data is not None:
        return formset(data)
    priced = [{"model": model, **price} for model, price in sorted(price_list.prices.items())]
    return formset(initial=[*priced, *[{"model": model} for model in unpriced][:MAX_OFFERED]])
