from django.urls import URLPattern, include, path

from memoryadmin.accounts import api as accounts_api
from memoryadmin.accounts import audit_views as audit_views
from memoryadmin.accounts import settings_views as settings_views
from memoryadmin.accounts import views as accounts
from memoryadmin.accounts.company import views as company
from memoryadmin.accounts.two_factor import views as two_factor
from memoryadmin.commands import api as commands_api
from memoryadmin.commands import views as commands
from memoryadmin.connect import api as connect_api
from memoryadmin.connect import views as connect
from memoryadmin.dashboard import api as dashboard_api
from memoryadmin.dashboard.views import costs as costs
from memoryadmin.dashboard.views import memories as memories
from memoryadmin.dashboard.views import overview
from memoryadmin.dashboard.views import stores as stores
from memoryadmin.dashboard.views import subjects as subjects
from memoryadmin.dashboard.views import traces as traces
from memoryadmin.ingest import api as ingest_api
from memoryadmin.ingest import http as otlp
from memoryadmin.ingest import views as ingest
from memoryadmin.investigate.api import decisions as decisions_api
from memoryadmin.investigate.api import findings as findings_api
from memoryadmin.investigate.api import repairs as repairs_api
from memoryadmin.investigate.api import reports as reports_api
from memoryadmin.investigate.views import decisions as decisions
from memoryadmin.investigate.views import findings as findings
from memoryadmin.investigate.views import lineage as lineage
from memoryadmin.investigate.views import repairs as repairs
from memoryadmin.notify import api as notify_api
from memoryadmin.notify import views as notify
from memoryadmin.operations import api as operations_api
from memoryadmin.operations import views as operations
from memoryadmin.privacy.api import people as people_api
from memoryadmin.privacy.api import requests as privacy_api
from memoryadmin.privacy.portal import door
from memoryadmin.privacy.portal import views as portal
from memoryadmin.privacy.views import people as people
from memoryadmin.privacy.views import requests as privacy
from memoryadmin.retention import api as retention_api
from memoryadmin.retention import views as retention
from memoryadmin.review.api import gate as gate_api
from memoryadmin.review.api import policy as policy_api
from memoryadmin.review.api import promotions as review_api
from memoryadmin.review.views import policy as policy
from memoryadmin.review.views import queue as queue
from memoryadmin.review.views import verdicts as verdicts
from memoryadmin.server import views as server
from memoryadmin.urls import api, pages

handler404 = server.not_found

portal_pages: list[URLPattern] = [
    path("ask", door.ask, name="portal-ask"),
    path("enter/<slug:token>", door.enter, name="portal-enter"),
    path("logo", door.logo, name="portal-logo"),
    path("requests/<uuid:uid>", door.follow, name="portal-request"),
    path("new/<slug:type>", portal.new_request, name="portal-new-request"),
    path("memories/<uuid:uid>/correct", portal.correct, name="portal-correct"),
    path("memories/<uuid:uid>/remove", portal.remove, name="portal-remove"),
    path("memories/<uuid:uid>/still-true", portal.still_true, name="portal-still-true"),
    path("download", portal.download, name="portal-download"),
    path("remembering", portal.remembering, name="portal-remembering"),
    path("leave", portal.leave, name="portal-leave"),
]

urlpatterns = [
    path("v1/traces", otlp.traces),
    path("v1/logs", otlp.logs),
    path("v1/metrics", otlp.metrics),
    path("api/v1/", include(api.urlpatterns)),
    path("healthz", server.health),
    path("metrics", operations.metrics),
    path("", accounts.home, name="home"),
    path("sign-in", accounts.sign_in, name="sign-in"),
    path("sign-in/<slug:token>", accounts.sign_in_by_link, name="sign-in-link"),
    path("company/sign-in", company.begin, name="company-sign-in"),
    path("company/callback", company.callback, name="company-callback"),
    path("two-factor", two_factor.ask, name="two-factor"),
    path("two-factor/set-up", two_factor.set_up, name="set-up-two-factor"),
    path("two-factor/off", two_factor.turn_off, name="turn-off-two-factor"),
    path("sign-out", accounts.sign_out, name="sign-out"),
    path("join/<slug:token>", accounts.join, name="join"),
    path("account", accounts.account, name="account"),
    path("projects", accounts.projects, name="projects"),
    path("portal/<str:project>", portal.home, name="portal"),
    path("portal/<str:project>/", include(portal_pages)),
    path("p/<str:project>", overview.overview, name="overview"),
    path("p/<str:project>/", include(pages.urlpatterns)),
]
