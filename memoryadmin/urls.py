from django.urls import URLPattern, include, path

from memoryadmin.accounts import api as accounts_api
from memoryadmin.accounts import audit_views, settings_views
from memoryadmin.accounts import views as accounts
from memoryadmin.accounts.company import views as company
from memoryadmin.accounts.two_factor import views as two_factor
from memoryadmin.commands import api as commands_api
from memoryadmin.commands import views as commands
from memoryadmin.connect import api as connect_api
from memoryadmin.connect import views as connect
from memoryadmin.dashboard import api as dashboard_api
from memoryadmin.dashboard.views import costs, memories, overview, stores, subjects, traces
from memoryadmin.ingest import api as ingest_api
from memoryadmin.ingest import http as otlp
from memoryadmin.ingest import views as ingest
from memoryadmin.investigate.api import decisions as decisions_api
from memoryadmin.investigate.api import findings as findings_api
from memoryadmin.investigate.api import repairs as repairs_api
from memoryadmin.investigate.api import reports as reports_api
from memoryadmin.investigate.views import decisions, findings, lineage, repairs
from memoryadmin.notify import api as notify_api
from memoryadmin.notify import views as notify
from memoryadmin.operations import api as operations_api
from memoryadmin.operations import views as operations
from memoryadmin.privacy.api import people as people_api
from memoryadmin.privacy.api import requests as privacy_api
from memoryadmin.privacy.portal import door
from memoryadmin.privacy.portal import views as portal
from memoryadmin.privacy.views import people
from memoryadmin.privacy.views import requests as privacy
from memoryadmin.retention import api as retention_api
from memoryadmin.retention import views as retention
from memoryadmin.review.api import gate as gate_api
from memoryadmin.review.api import policy as policy_api
from memoryadmin.review.api import promotions as review_api
from memoryadmin.review.views import policy, queue, verdicts
from memoryadmin.server import views as server

handler404 = server.not_found

project_pages: list[URLPattern] = [
    path("connect", ingest.connect, name="connect"),
    path("status", operations.status_page, name="status"),
    path("coverage", ingest.coverage, name="coverage"),
    path("tools", ingest.tools, name="tools"),
    path("tools/map", ingest.map_tool, name="map-tool"),
    path("tool-mappings/<int:pk>/remove", ingest.unmap_tool, name="unmap-tool"),
    path("store-patterns", ingest.group_stores, name="group-stores"),
    path("store-patterns/<int:pk>/remove", ingest.ungroup_stores, name="ungroup-stores"),
    path("masking", ingest.masking, name="masking"),
    path("mask-patterns/<int:pk>/remove", ingest.remove_mask, name="remove-mask"),
    path("imports", ingest.imports, name="imports"),
    path("memories", memories.memories, name="memories"),
    path("memories/<uuid:uid>", memories.memory, name="memory"),
    path("memories/<uuid:uid>/restore", commands.restore, name="restore"),
    path("memories/<uuid:uid>/lineage", lineage.lineage, name="lineage"),
    path("memories/<uuid:uid>/lineage.csv", lineage.export, name="export-lineage"),
    path("subjects/<int:pk>/knowledge", lineage.knowledge, name="knowledge"),
    path("search", decisions.everywhere, name="search"),
    path("decisions", decisions.decisions, name="decisions"),
    path("decisions/<uuid:uid>", decisions.decision, name="decision"),
    path("thread", decisions.thread, name="thread"),
    path("findings", findings.findings, name="findings"),
    path("findings/checks", findings.checks, name="checks"),
    path("findings/repairs", repairs.repairs, name="repairs"),
    path("findings/repairs/new", repairs.new, name="new-repair"),
    path("findings/repairs/<uuid:uid>", repairs.repair, name="repair"),
    path("findings/<uuid:uid>", findings.finding, name="finding"),
    path("health", costs.health, name="health"),
    path("health/empty-searches", costs.empty_searches, name="empty-searches"),
    path("traces", traces.traces, name="traces"),
    path("traces/<slug:otel_id>", traces.trace, name="trace"),
    path("subjects", subjects.subjects, name="subjects"),
    path("subjects/<int:pk>", subjects.subject, name="subject"),
    path("stores", stores.stores, name="stores"),
    path("stores/<int:pk>", stores.store, name="store"),
    path("stores/systems", connect.choose_system, name="systems"),
    path("stores/new", connect.new_connector, name="new-connector"),
    path("stores/<int:pk>/test", connect.test, name="test-connector"),
    path("stores/<int:pk>/disconnect", connect.disconnect, name="disconnect"),
    path("stores/<int:pk>/inventory", connect.take_inventory, name="take-inventory"),
    path("stores/<int:pk>/schedule", connect.schedule, name="schedule-inventory"),
    path("stores/inventories/<int:pk>", connect.inventory, name="inventory"),
    path("copies/<int:pk>/retire", commands.retire, name="retire-copy"),
    path("commands/<int:pk>/attest", commands.attest, name="attest"),
    path("review", queue.listing, name="review"),
    path("review/<uuid:uid>", queue.promotion, name="promotion"),
    path("review/<uuid:uid>/approve", verdicts.approve, name="approve"),
    path("review/<uuid:uid>/reject", verdicts.reject, name="reject"),
    path("review/<uuid:uid>/claim", verdicts.claim, name="claim"),
    path("policy", policy.policy, name="policy"),
    path("policy/export", policy.export, name="export-policy"),
    path("policy/watch", policy.watch, name="watch"),
    path("retention", retention.rules, name="retention"),
    path("retention/<int:pk>/remove", retention.remove, name="remove-rule"),
    path("retention-runs/<int:pk>/confirm", retention.confirm_run, name="confirm-run"),
    path("retention/own-data", retention.own_data, name="own-data"),
    path("memories/<uuid:uid>/keep", retention.keep, name="keep"),
    path("subjects/<int:pk>/alias", people.alias, name="alias"),
    path("subjects/<int:pk>/portal-link", people.portal_link, name="portal-link"),
    path("privacy/holds", people.legal_holds, name="holds"),
    path("privacy/holds/<int:pk>/release", people.release, name="release-hold"),
    path("privacy/options", people.options, name="privacy-options"),
    path("privacy/list", privacy.from_list, name="privacy-list"),
    path("privacy/<uuid:uid>/settle", privacy.settle, name="settle-request"),
    path("privacy/<uuid:uid>/export", privacy.export, name="export-request"),
    path("privacy", privacy.requests, name="privacy"),
    path("privacy/<uuid:uid>", privacy.one_request, name="privacy-request"),
    path("members", settings_views.members, name="members"),
    path("members/<int:pk>/role", settings_views.change_role, name="change-role"),
    path("members/<int:pk>/remove", settings_views.remove_member, name="remove-member"),
    path("invitations/<int:pk>/withdraw", settings_views.withdraw_invitation, name="withdraw"),
    path("group-roles", settings_views.map_group, name="map-group"),
    path("group-roles/<int:pk>/remove", settings_views.unmap_group, name="unmap-group"),
    path("keys", settings_views.keys, name="keys"),
    path("keys/<int:pk>/rotate", settings_views.rotate_key, name="rotate-key"),
    path("keys/<int:pk>/revoke", settings_views.revoke_key, name="revoke-key"),
    path("notifications", notify.channels, name="notifications"),
    path("channels/<int:pk>/test", notify.test, name="test-channel"),
    path("channels/<int:pk>/remove", notify.remove, name="remove-channel"),
    path("audit", audit_views.audit_log, name="audit"),
    path("audit/export", audit_views.export, name="export-audit"),
]

api: list[URLPattern] = [
    path("schema", server.Schema.as_view()),
    path("status", dashboard_api.Status.as_view()),
    path("operations", operations_api.Operations.as_view()),
    path("memories", dashboard_api.Memories.as_view()),
    path("memories/<uuid:uid>", dashboard_api.OneMemory.as_view()),
    path("memories/<uuid:uid>/uses", dashboard_api.Uses.as_view()),
    path("traces", dashboard_api.Traces.as_view()),
    path("traces/<slug:otel_id>", dashboard_api.OneTrace.as_view()),
    path("subjects", dashboard_api.Subjects.as_view()),
    path("stores", dashboard_api.Stores.as_view()),
    path("stores/<int:pk>", dashboard_api.OneStore.as_view()),
    path("stores/<int:pk>/inventories", connect_api.TakeInventory.as_view()),
    path("stores/<int:pk>/schedule", connect_api.InventorySchedule.as_view()),
    path("systems", connect_api.Systems.as_view()),
    path("connections", connect_api.Connectors.as_view()),
    path("connections/<int:pk>", connect_api.OneConnector.as_view()),
    path("connections/<int:pk>/test", connect_api.ConnectorTest.as_view()),
    path("inventories", connect_api.Inventories.as_view()),
    path("inventories/<int:pk>/drift", connect_api.InventoryDrift.as_view()),
    path("erasures/check", commands_api.ErasureCheck.as_view()),
    path("search", reports_api.Search.as_view()),
    path("memories/<uuid:uid>/lineage", reports_api.MemoryLineage.as_view()),
    path("subjects/<int:pk>/knowledge", reports_api.Knowledge.as_view()),
    path("thread", reports_api.Thread.as_view()),
    path("costs", reports_api.CostReport.as_view()),
    path("decisions", decisions_api.Decisions.as_view()),
    path("decisions/<uuid:uid>", decisions_api.OneDecision.as_view()),
    path("findings", findings_api.Findings.as_view()),
    path("findings/<uuid:uid>", findings_api.OneFinding.as_view()),
    path("findings/<uuid:uid>/state", findings_api.FindingState.as_view()),
    path("findings/<uuid:uid>/occurrences", findings_api.Occurrences.as_view()),
    path("checks", findings_api.Checks.as_view()),
    path("repairs", repairs_api.Repairs.as_view()),
    path("repairs/<uuid:uid>", repairs_api.OneRepair.as_view()),
    path("repairs/<uuid:uid>/attest", repairs_api.AttestRepair.as_view()),
    path("services", ingest_api.Services.as_view()),
    path("tools", ingest_api.Tools.as_view()),
    path("tool-mappings", ingest_api.ToolMappings.as_view()),
    path("tool-mappings/preview", ingest_api.MappingPreview.as_view()),
    path("tool-mappings/<int:pk>", ingest_api.OneToolMapping.as_view()),
    path("store-patterns", ingest_api.StorePatterns.as_view()),
    path("store-patterns/<int:pk>", ingest_api.OneStorePattern.as_view()),
    path("mask-patterns", ingest_api.MaskPatterns.as_view()),
    path("mask-patterns/<int:pk>", ingest_api.OneMaskPattern.as_view()),
    path("imports", ingest_api.Imports.as_view()),
    path("memories/<uuid:uid>/restore", commands_api.Restore.as_view()),
    path("facts", dashboard_api.Facts.as_view()),
    path("gate", gate_api.Gate.as_view()),
    path("policy", policy_api.CurrentPolicy.as_view()),
    path("policy/replay", policy_api.Replay.as_view()),
    path("policy/versions", policy_api.Versions.as_view()),
    path("policy/watch", policy_api.Watch.as_view()),
    path("signals", policy_api.Signals.as_view()),
    path("promotions", review_api.Promotions.as_view()),
    path("promotions/<uuid:uid>", review_api.OnePromotion.as_view()),
    path("promotions/<uuid:uid>/approve", review_api.Approve.as_view()),
    path("promotions/<uuid:uid>/reject", review_api.Reject.as_view()),
    path("promotions/<uuid:uid>/claim", review_api.Claim.as_view()),
    path("commands", commands_api.Commands.as_view()),
    path("commands/lease", commands_api.Lease.as_view()),
    path("commands/report", commands_api.Report.as_view()),
    path("commands/farewell", commands_api.Farewell.as_view()),
    path("commands/<int:pk>/attest", commands_api.Attest.as_view()),
    path("copies/<int:pk>/retire", commands_api.Retire.as_view()),
    path("retention-rules", retention_api.Rules.as_view()),
    path("retention-rules/<int:pk>", retention_api.OneRule.as_view()),
    path("retention-runs", retention_api.Runs.as_view()),
    path("retention-runs/<int:pk>", retention_api.OneRun.as_view()),
    path("retention-runs/<int:pk>/confirm", retention_api.ConfirmRun.as_view()),
    path("own-data", retention_api.Own.as_view()),
    path("memories/<uuid:uid>/keep", retention_api.Keep.as_view()),
    path("portal-links", people_api.PortalLinks.as_view()),
    path("aliases", people_api.Aliases.as_view()),
    path("opt-outs", people_api.OptOuts.as_view()),
    path("holds", people_api.Holds.as_view()),
    path("holds/<int:pk>", people_api.OneHold.as_view()),
    path("privacy-options", people_api.PrivacyOptions.as_view()),
    path("privacy-requests/list", privacy_api.FromList.as_view()),
    path("privacy-requests/<uuid:uid>/settle", privacy_api.Settle.as_view()),
    path("privacy-requests/<uuid:uid>/export", privacy_api.Export.as_view()),
    path("privacy-requests", privacy_api.Requests.as_view()),
    path("privacy-requests/<uuid:uid>", privacy_api.OneRequest.as_view()),
    path("keys", accounts_api.Keys.as_view()),
    path("keys/<int:pk>", accounts_api.Key.as_view()),
    path("keys/<int:pk>/rotate", accounts_api.RotateKey.as_view()),
    path("group-roles", accounts_api.GroupRoles.as_view()),
    path("group-roles/<int:pk>", accounts_api.OneGroupRole.as_view()),
    path("members", accounts_api.Members.as_view()),
    path("members/<int:pk>", accounts_api.OneMember.as_view()),
    path("invitations", accounts_api.Invitations.as_view()),
    path("invitations/<int:pk>", accounts_api.OneInvitation.as_view()),
    path("channels", notify_api.Channels.as_view()),
    path("channels/<int:pk>", notify_api.OneChannel.as_view()),
    path("channels/<int:pk>/test", notify_api.ChannelTest.as_view()),
    path("deliveries", notify_api.Deliveries.as_view()),
    path("audit", accounts_api.AuditLog.as_view()),
    path("audit/chain", accounts_api.AuditChain.as_view()),
]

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
    path("api/v1/", include(api)),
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
    path("p/<str:project>/", include(project_pages)),
]
