from django.urls import URLPattern, path

from memoryadmin.outcomes import views
from memoryadmin.outcomes.api import MemoryOutcomes, MemoryRuns, Outcomes, Scales

pages: list[URLPattern] = [
    path("outcomes", views.outcomes, name="outcomes"),
    path("outcomes/scales", views.scales, name="scales"),
    path("memories/<uuid:uid>/outcomes/runs", views.memory_runs, name="outcome-runs"),
]
api: list[URLPattern] = [
    path("outcomes", Outcomes.as_view()),
    path("outcomes/scales", Scales.as_view()),
    path("memories/<uuid:uid>/outcomes", MemoryOutcomes.as_view()),
    path("memories/<uuid:uid>/outcomes/runs", MemoryRuns.as_view()),
]
