from django.urls import URLPattern, path

from memoryadmin.suites import api as routes
from memoryadmin.suites import views

pages: list[URLPattern] = [
    path("suites", views.suites, name="suites"),
    path("suites/<uuid:uid>", views.suite, name="suite"),
    path("suites/<uuid:uid>/remove", views.remove_suite, name="remove-suite"),
    path("suites/cases/new", views.new_case, name="new-suite-case"),
    path("suites/cases/<uuid:uid>", views.case, name="suite-case"),
    path("suites/cases/<uuid:uid>/remove", views.remove_case, name="remove-suite-case"),
    path("suites/runs/<uuid:uid>", views.run, name="suite-run"),
]
api: list[URLPattern] = [
    path("suites", routes.Suites.as_view()),
    path("suites/<uuid:uid>", routes.OneSuite.as_view()),
    path("suites/<uuid:uid>/releases", routes.Releases.as_view()),
    path("suite-cases", routes.Cases.as_view()),
    path("suite-cases/<uuid:uid>", routes.OneCase.as_view()),
    path("suite-runs", routes.Runs.as_view()),
    path("suite-runs/plan", routes.PlanRun.as_view()),
    path("suite-runs/<uuid:uid>", routes.OneRun.as_view()),
]
