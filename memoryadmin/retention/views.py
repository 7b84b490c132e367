from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from memoryadmin.accounts.access import PageRequest, page
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.core.pages import reporting
from memoryadmin.ledger.words import Layer, State
from memoryadmin.retention.actions import remove_rule, set_max_age
from memoryadmin.retention.expiry import expirable, overdue
from memoryadmin.retention.models import MAX_DAYS, Rule


class RuleForm(forms.Form):
    max_age_days = forms.IntegerField(label="Maximum age in days", min_value=1, max_value=MAX_DAYS)

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data)
        governed = project.stores.filter(layer=Layer.LONG_TERM, copies__isnull=False)
        stores = governed.distinct().order_by("name")
        self.fields["store"] = forms.ModelChoiceField(
            stores, required=False, empty_label="All stores"
        )


def _reach(rule: Rule) -> dict[str, Any]:
    due = expirable(rule)
    count = due.count()
    return {
        "rule": rule,
        "due": count,
        "oldest": due.select_related("store", "subject").order_by("written_at")[:5],
        "out_of_reach": overdue(rule).count() - count,
    }


@page(GET=Permission.VIEW, POST=Permission.ADMINISTER)
def rules(request: PageRequest) -> HttpResponse:
    """A GET with the form's values previews a rule, and a POST saves it."""
    project = request.project
    form = RuleForm(project, request.POST or request.GET or None)
    if request.method == "POST" and form.is_valid():
        with reporting(request, "Rule saved. Expiry starts within seconds."):
            set_max_age(**form.cleaned_data, actor=request.actor)
        return redirect("retention", project.slug)
    expired = project.memories.filter(state=State.EXPIRED).select_related("store", "subject")
    context = {
        "form": form,
        "preview": _reach(Rule(project=project, **form.cleaned_data)) if form.is_valid() else None,
        "rules": [_reach(rule) for rule in project.retention_rules.order_by("pk")],
        "expired": expired.order_by("-evidence_at")[:10],
    }
    return render(request, "retention/rules.html", context)


@page(POST=Permission.ADMINISTER)
def remove(request: PageRequest, pk: int) -> HttpResponse:
    rule = get_object_or_404(request.project.retention_rules, pk=pk)
    with reporting(request, "Rule removed. Deletions that it had ordered still go ahead."):
        remove_rule(rule, actor=request.actor)
    return redirect("retention", request.project.slug)
