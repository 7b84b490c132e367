"""The pages of one project."""

from django.urls import URLPattern, path

from memoryadmin.accounts import audit_views, settings_views
from memoryadmin.costs import views as costs
from memoryadmin.dashboard.views import events, memories, quality, stores, subjects, traces
from memoryadmin.decisions.views import decisions, lineage
from memoryadmin.findings import views as findings
from memoryadmin.notifications import views as notify
from memoryadmin.operations.monitoring import views as operations
from memoryadmin.outcomes import views as outcomes
from memoryadmin.privacy.views import lists, people
from memoryadmin.privacy.views import requests as privacy
from memoryadmin.repairs import views as repairs
from memoryadmin.replays import views as replays
from memoryadmin.retention import views as retention
from memoryadmin.review.views import policy, queue, verdicts
from memoryadmin.stores.commands import views as commands
from memoryadmin.stores.connections import views as connect
from memoryadmin.suites import urls as suites_urls
from memoryadmin.traces import views as ingest

urlpatterns: list[URLPattern] = [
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
    path("search", decisions.search_page, name="search"),
    path("decisions", decisions.decisions, name="decisions"),
    path("decisions/<uuid:uid>", decisions.decision, name="decision"),
    path("thread", decisions.thread, name="thread"),
    path("findings", findings.findings, name="findings"),
    path("findings/checks", findings.checks, name="checks"),
    path("findings/repairs", repairs.repairs, name="repairs"),
    path("findings/repairs/new", repairs.new, name="new-repair"),
    path("findings/repairs/<uuid:uid>", repairs.repair, name="repair"),
    path("findings/<uuid:uid>", findings.finding, name="finding"),
    path("findings/<uuid:uid>/retire", repairs.retire_side, name="retire"),
    path("quality", quality.quality, name="quality"),
    path("writes", events.writes, name="writes"),
    path("uses", events.reads, name="uses"),
    path("subjects/options", subjects.options, name="people-options"),
    path("traces", traces.traces, name="traces"),
    path("traces/<slug:otel_id>", traces.trace, name="trace"),
    path("subjects", subjects.subjects, name="subjects"),
    path("subjects/<int:pk>", subjects.subject, name="subject"),
    path("stores", stores.stores, name="stores"),
    path("stores/<int:pk>", stores.store, name="store"),
    path("stores/<int:pk>/merge", stores.merge, name="merge-store"),
    path("stores/systems", connect.choose_system, name="systems"),
    path("stores/new", connect.new_connector, name="new-connector"),
    path("stores/<int:pk>/test", connect.test, name="test-connector"),
    path("stores/<int:pk>/disconnect", connect.disconnect, name="disconnect"),
    path("stores/<int:pk>/emptied", connect.emptied, name="store-emptied"),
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
    path("privacy/list", lists.from_list, name="privacy-list"),
    path("privacy/<uuid:uid>/settle", privacy.settle, name="settle-request"),
    path("privacy/<uuid:uid>/export", privacy.export, name="export-request"),
    path("privacy", privacy.requests, name="privacy"),
    path("privacy/<uuid:uid>", privacy.one_request, name="privacy-request"),
    path("members", settings_views.members, name="members"),
    path("members/keep", settings_views.keep_leftover, name="keep-leftover"),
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
    path("outcomes", outcomes.outcomes, name="outcomes"),
    path("outcomes/scales", outcomes.scales, name="scales"),
    path("memories/<uuid:uid>/outcomes/runs", outcomes.memory_runs, name="outcome-runs"),
    path("health", costs.health, name="health"),
    path("health/empty-searches", costs.empty_searches, name="empty-searches"),
    path("health/prices", costs.prices, name="prices"),
    path("language-model", replays.language_model, name="language-model"),
    path("language-model/test", replays.test, name="test-language-model"),
    path("language-model/remove", replays.remove, name="remove-language-model"),
    path("decisions/<uuid:uid>/replays", replays.replays, name="replays"),
    path("findings/<uuid:uid>/opinion", replays.finding_opinion, name="finding-opinion"),
    path("review/<uuid:uid>/opinion", replays.promotion_opinion, name="promotion-opinion"),
    *suites_urls.pages,
]
