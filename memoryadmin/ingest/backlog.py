from memoryadmin.accounts.models import Project


def backlog_of(project: Project) -> int:
    """How many traces await reading or analysis. An unfinished rescan counts as one more."""
    # In the order in which work moves on, so that none slips between two counts.
    rescans = project.rescans.count()
    unread = project.traces.filter(awaits_reading=True).count()
    return rescans + unread + project.traces.filter(awaits_analysis=True).count()
