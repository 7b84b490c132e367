"""Changes to suites and their cases."""

from collections.abc import Sequence
from typing import Any

from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.models import Project
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.ledger.models import Trace
from memoryadmin.suites.limits import MAX_CASES
from memoryadmin.suites.models import Case, Suite
from memoryadmin.suites.people import note_people
from memoryadmin.traces.rules import masker_of

CaseFields = dict[str, Any]  # as `CaseSerializer` has checked them
CONTENT = ("name", "subject", "tenant", "messages", "remember", "forbid")


def add_case(suite_name: str, fields: CaseFields, *, trace: Trace | None, actor: Actor) -> Case:
    """The suite is made if it is new."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        suite = suite_named(suite_name, from_file=False, project=actor.project)
        if suite.cases.count() >= MAX_CASES:
            raise Refused(f"This suite is full: it has {MAX_CASES} cases. Start another.")
        case = unsaved_case(fields, actor.project)
        if trace:
            # An erasure may have taken it since it was read.
            if not (trace := actor.project.traces.filter(pk=trace.pk).first()):
                raise Refused("This trace has been erased.")
            if trace.user and not case.subject:
                case.tenant, case.subject = trace.user.person
        case.suite, case.trace = suite, trace
        _save(case)
        audit.record("suite.case_added", actor, suite=suite.uid, case=case.uid)
    return case


def edit_case(case: Case, fields: CaseFields, *, actor: Actor) -> Case:
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        case = _editable(case)
        edited = unsaved_case(
            {name: getattr(case, name) for name in CONTENT} | fields, case.project
        )
        for name in CONTENT:
            setattr(case, name, getattr(edited, name))
        _save(case)
        audit.record("suite.case_edited", actor, suite=case.suite.uid, case=case.uid)
    return case


def remove_case(case: Case, *, actor: Actor) -> None:
    """With its results. Each run keeps its counts."""
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        audit.record("suite.case_removed", actor, suite=case.suite.uid, case=case.uid)
        case.delete()


def remove_suite(suite: Suite, *, actor: Actor) -> None:
    actor.require(Permission.REPAIR)
    with write_lock(actor.project_id):
        audit.record("suite.removed", actor, suite=suite.uid)
        suite.delete()


def suite_named(name: str, *, from_file: bool, project: Project) -> Suite:
    """Call inside `write_lock`."""
    suite, _ = project.suites.get_or_create(name=name, defaults={"from_file": from_file})
    if suite.from_file and not from_file:
        raise Refused(f"The suite “{name}” is kept in a file. Add the case to that file.")
    if from_file and not suite.from_file:
        raise Refused(
            f"A suite called “{name}” is kept on the server. Give the file's another name."
        )
    return suite


def unsaved_case(fields: CaseFields, project: Project) -> Case:
    """With its secrets masked."""
    mask = masker_of(project).text
    return Case(
        project=project,
        name=mask(fields["name"]),
        subject=fields.get("subject", ""),
        tenant=fields.get("tenant", ""),
        messages=[
            {key: text if key == "role" else mask(text) for key, text in message.items()}
            for message in fields["messages"]
        ],
        remember=list(dict.fromkeys(map(mask, fields.get("remember", ())))),
        forbid=list(dict.fromkeys(map(mask, fields.get("forbid", ())))),
    )


def replace_cases(suite: Suite, cases: Sequence[Case]) -> None:
    """With a file's. One that keeps its name keeps its results. Call inside `write_lock`."""
    stored = {case.name: case for case in suite.cases.all()}
    for case in cases:
        case.suite = suite
        if old := stored.pop(case.name, None):
            case.pk, case.uid, case._state.adding = old.pk, old.uid, False
        if not old or any(getattr(old, name) != getattr(case, name) for name in CONTENT):
            _save(case)
    suite.cases.filter(pk__in=[case.pk for case in stored.values()]).delete()


def _editable(case: Case) -> Case:
    if not (current := Case.objects.filter(pk=case.pk).first()):
        raise Refused("This case has been deleted.")
    if current.suite.from_file:
        raise Refused("This case is kept in a file. Edit it there.")
    return current


def _save(case: Case) -> None:
    if case.suite.cases.filter(name=case.name).exclude(pk=case.pk).exists():
        raise Refused(f"This suite already has a case called “{case.name}”. Choose another name.")
    case.save()
    note_people(case)
