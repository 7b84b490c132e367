import csv
import io
from datetime import UTC, datetime
from uuid import UUID

import pytest

from memoryadmin.accounts.actions import create_project
from memoryadmin.accounts.actors import Actor
from memoryadmin.audit.log import record
from memoryadmin.audit.models import Entry

MEMORY = UUID(int=0xABC)


@pytest.fixture
def log(project, api, administrator):
    """Entries 3 and 4, after those of the project and its key. Another project has the same."""
    for where in (project, create_project("Elsewhere")):
        record("memory.expired", Actor.server(where), memory=MEMORY, rule=7001)
    record("memory.restored", Actor.of_user(administrator.user, project), memory=MEMORY)
    Entry.objects.filter(number=3).update(at=datetime(2020, 5, 6, 23, 59, tzinfo=UTC))


def exported(member, **query):
    response = member.client.get(f"{member.base}/audit/export", query)
    return list(
        csv.DictReader(io.StringIO(b"".join(response.streaming_content).decode("utf-8-sig")))
    )


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ({"action": "memory.expired"}, [3]),
        ({"actor": "server"}, [1, 2, 3]),
        ({"from_date": "2020-05-06", "to_date": "2020-05-06"}, [3]),
        ({"from_date": "2020-05-07"}, [1, 2, 4]),
        ({"id": str(MEMORY).upper()}, [3, 4]),
        ({"id": str(MEMORY), "actor": "server"}, [3]),
        ({"id": "7001"}, [3]),
        ({"id": "700"}, []),
        ({"id": "memory"}, []),
    ],
)
def test_the_page_the_api_and_the_export_filter_alike(log, api, administrator, query, numbers):
    assert [entry["number"] for entry in api.list("audit", **query)] == numbers[::-1]
    expected = f"Export {len(numbers)} as CSV" if numbers else "No entries match"
    assert expected in administrator.reads("/audit", **query)
    assert [int(row["number"]) for row in exported(administrator, **query)] == numbers


def test_the_export_keeps_the_filters_has_the_hashes_and_is_audited(log, api, administrator):
    page = administrator.opens("/audit", action="memory.restored", page=1)
    assert '/audit/export?action=memory.restored"' in page
    [row] = exported(administrator, action="memory.restored")
    exporting, restoring, *_ = api.list("audit")
    assert (row["hash"], row["actor_name"]) == (restoring["hash"], administrator.user.email)
    assert exporting["action"] == "audit.exported"
    assert exporting["ids"] == {"count": "1", "through": "4"}


def test_no_cell_is_a_formula(log, administrator):
    administrator.user.email = "=1+1;-2@shop.example"
    administrator.user.save()
    assert exported(administrator)[-1]["actor_name"] == "'=1+1;'-2@shop.example"


def test_a_bad_date_is_explained_and_exports_nothing(log, api, administrator):
    assert "“soon”: Enter a valid date" in administrator.reads("/audit/export", to_date="soon")
    assert api.list("audit", action="audit.exported") == []
    assert api.client.get("/api/v1/audit", {"to_date": "soon"}).status_code == 400
