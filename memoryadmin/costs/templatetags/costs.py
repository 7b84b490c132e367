from django import template

register = template.Library()


@register.filter
def money(amount: float | None, currency: str) -> str:
    if amount is None:
        return "\N{EN DASH}"
    return f"under 0.01 {currency}" if 0 < amount < 0.005 else f"{amount:,.2f} {currency}"


@register.filter
def percent(share: float | None) -> str:
    if share is None:
        return "\N{EN DASH}"
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"
