from django.urls import URLPattern, path

from memoryadmin.costs import views
from memoryadmin.costs.api import Costs, Prices

pages: list[URLPattern] = [
    path("health", views.health, name="health"),
    path("health/empty-searches", views.empty_searches, name="empty-searches"),
    path("health/prices", views.prices, name="prices"),
]
api: list[URLPattern] = [
    path("costs", Costs.as_view()),
    path("costs/prices", Prices.as_view()),
]
