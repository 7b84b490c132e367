"""The routes under /api/v1."""

from django.urls import URLPattern, path

from memoryadmin.accounts import api as accounts
from memoryadmin.costs import api as costs
from memoryadmin.dashboard import api as dashboard
from memoryadmin.dashboard.quality_api import Quality
from memoryadmin.decisions.api import decisions, reports
from memoryadmin.findings import api as findings
from memoryadmin.notifications import api as notify
from memoryadmin.operations.monitoring import api as operations
from memoryadmin.operations.server import views as server
from memoryadmin.outcomes import api as outcomes
from memoryadmin.privacy.api import lists, people
from memoryadmin.privacy.api import requests as privacy
from memoryadmin.repairs import api as repairs
from memoryadmin.replays import api as replays
from memoryadmin.retention import api as retention
from memoryadmin.review.api import gate, policy
from memoryadmin.review.api import promotions as review
from memoryadmin.stores.commands import api as commands
from memoryadmin.stores.connections import api as connect
from memoryadmin.suites import urls as suites_urls
from memoryadmin.traces import api as ingest
from memoryadmin.traces.proxy_api import MappingLookup

urlpatterns: list[URLPattern] = [
    path("schema", server.Schema.as_view()),
    path("status", dashboard.Status.as_view()),
    path("operations", operations.Operations.as_view()),
    path("operations/retry", operations.RetryJobs.as_view()),
    path("memories", dashboard.Memories.as_view()),
    path("memories/<uuid:uid>", dashboard.OneMemory.as_view()),
    path("memories/<uuid:uid>/uses", dashboard.Uses.as_view()),
    path("traces", dashboard.Traces.as_view()),
    path("traces/<slug:otel_id>", dashboard.OneTrace.as_view()),
    path("subjects", dashboard.Subjects.as_view()),
    path("stores", dashboard.Stores.as_view()),
    path("stores/<int:pk>", dashboard.OneStore.as_view()),
    path("stores/<int:pk>/merge", dashboard.MergeStore.as_view()),
    path("stores/<int:pk>/inventories", connect.TakeInventory.as_view()),
    path("stores/<int:pk>/emptied", connect.Emptied.as_view()),
    path("stores/<int:pk>/schedule", connect.InventorySchedule.as_view()),
    path("systems", connect.Systems.as_view()),
    path("connections", connect.Connectors.as_view()),
    path("connections/<int:pk>", connect.OneConnector.as_view()),
    path("connections/<int:pk>/test", connect.ConnectorTest.as_view()),
    path("inventories", connect.Inventories.as_view()),
    path("inventories/<int:pk>/drift", connect.InventoryDrift.as_view()),
    path("erasures/check", commands.ErasureCheck.as_view()),
    path("erasures/missed", commands.MissedErasures.as_view()),
    path("search", reports.Search.as_view()),
    path("memories/<uuid:uid>/lineage", reports.MemoryLineage.as_view()),
    path("subjects/<int:pk>/knowledge", reports.Knowledge.as_view()),
    path("thread", reports.Thread.as_view()),
    path("decisions", decisions.Decisions.as_view()),
    path("decisions/<uuid:uid>", decisions.OneDecision.as_view()),
    path("findings", findings.Findings.as_view()),
    path("findings/<uuid:uid>", findings.OneFinding.as_view()),
    path("findings/<uuid:uid>/state", findings.FindingState.as_view()),
    path("findings/<uuid:uid>/occurrences", findings.Occurrences.as_view()),
    path("findings/<uuid:uid>/retire", repairs.Retire.as_view()),
    path("findings/<uuid:uid>/activity", findings.FindingActivity.as_view()),
    path("quality", Quality.as_view()),
    path("checks", findings.Checks.as_view()),
    path("repairs", repairs.Repairs.as_view()),
    path("repairs/<uuid:uid>", repairs.OneRepair.as_view()),
    path("repairs/<uuid:uid>/attest", repairs.AttestRepair.as_view()),
    path("services", ingest.Services.as_view()),
    path("tools", ingest.Tools.as_view()),
    path("tool-mappings", ingest.ToolMappings.as_view()),
    path("tool-mappings/preview", ingest.MappingPreview.as_view()),
    path("tool-mappings/lookup", MappingLookup.as_view()),
    path("tool-mappings/<int:pk>", ingest.OneToolMapping.as_view()),
    path("store-patterns", ingest.StorePatterns.as_view()),
    path("store-patterns/<int:pk>", ingest.OneStorePattern.as_view()),
    path("mask-patterns", ingest.MaskPatterns.as_view()),
    path("mask-patterns/<int:pk>", ingest.OneMaskPattern.as_view()),
    path("imports", ingest.Imports.as_view()),
    path("memories/<uuid:uid>/restore", commands.Restore.as_view()),
    path("facts", dashboard.Facts.as_view()),
    path("gate", gate.Gate.as_view()),
    path("policy", policy.CurrentPolicy.as_view()),
    path("policy/presets", policy.Presets.as_view()),
    path("policy/replay", policy.Replay.as_view()),
    path("policy/versions", policy.Versions.as_view()),
    path("policy/watch", policy.Watch.as_view()),
    path("signals", policy.Signals.as_view()),
    path("promotions", review.Promotions.as_view()),
    path("promotions/<uuid:uid>", review.OnePromotion.as_view()),
    path("promotions/<uuid:uid>/approve", review.Approve.as_view()),
    path("promotions/<uuid:uid>/reject", review.Reject.as_view()),
    path("promotions/<uuid:uid>/claim", review.Claim.as_view()),
    path("commands", commands.Commands.as_view()),
    path("commands/lease", commands.Lease.as_view()),
    path("commands/report", commands.Report.as_view()),
    path("commands/farewell", commands.Farewell.as_view()),
    path("commands/<int:pk>/attest", commands.Attest.as_view()),
    path("copies/<int:pk>/retire", commands.Retire.as_view()),
    path("retention-rules", retention.Rules.as_view()),
    path("retention-rules/<int:pk>", retention.OneRule.as_view()),
    path("retention-runs", retention.Runs.as_view()),
    path("retention-runs/<int:pk>", retention.OneRun.as_view()),
    path("retention-runs/<int:pk>/confirm", retention.ConfirmRun.as_view()),
    path("own-data", retention.OwnDataSettings.as_view()),
    path("memories/<uuid:uid>/keep", retention.KeepMemory.as_view()),
    path("portal-links", people.PortalLinks.as_view()),
    path("aliases", people.Aliases.as_view()),
    path("opt-outs", people.OptOuts.as_view()),
    path("holds", people.Holds.as_view()),
    path("holds/<int:pk>", people.OneHold.as_view()),
    path("privacy-options", people.PrivacyOptions.as_view()),
    path("privacy-requests/list", lists.FromList.as_view()),
    path("privacy-requests/<uuid:uid>/settle", privacy.Settle.as_view()),
    path("privacy-requests/<uuid:uid>/export", privacy.Export.as_view()),
    path("privacy-requests", privacy.Requests.as_view()),
    path("privacy-requests/<uuid:uid>", privacy.OneRequest.as_view()),
    path("keys", accounts.Keys.as_view()),
    path("keys/<int:pk>", accounts.Key.as_view()),
    path("keys/<int:pk>/rotate", accounts.RotateKey.as_view()),
    path("group-roles", accounts.GroupRoles.as_view()),
    path("group-roles/<int:pk>", accounts.OneGroupRole.as_view()),
    path("members", accounts.Members.as_view()),
    path("members/<int:pk>", accounts.OneMember.as_view()),
    path("leftovers", accounts.Leftovers.as_view()),
    path("invitations", accounts.Invitations.as_view()),
    path("invitations/<int:pk>", accounts.OneInvitation.as_view()),
    path("channels", notify.Channels.as_view()),
    path("channels/<int:pk>", notify.OneChannel.as_view()),
    path("channels/<int:pk>/test", notify.ChannelTest.as_view()),
    path("deliveries", notify.Deliveries.as_view()),
    path("audit", accounts.AuditLog.as_view()),
    path("audit/chain", accounts.AuditChain.as_view()),
    path("outcomes", outcomes.Outcomes.as_view()),
    path("outcomes/scales", outcomes.Scales.as_view()),
    path("memories/<uuid:uid>/outcomes", outcomes.MemoryOutcomes.as_view()),
    path("memories/<uuid:uid>/outcomes/runs", outcomes.MemoryRuns.as_view()),
    path("costs", costs.Costs.as_view()),
    path("costs/prices", costs.Prices.as_view()),
    path("language-model", replays.LanguageModel.as_view()),
    path("language-model/test", replays.LanguageModelTest.as_view()),
    path("decisions/<uuid:uid>/replays", replays.Replays.as_view()),
    path("findings/<uuid:uid>/opinions", replays.FindingOpinion.as_view()),
    path("promotions/<uuid:uid>/opinions", replays.PromotionOpinion.as_view()),
    *suites_urls.api,
]
