import json

import pytest
from django.utils.http import urlsafe_base64_encode


@pytest.mark.parametrize(
    "parameter",
    ["charset=utf-7", "charset=unicode_escape", "charset=hex", "charset=idna", "charset*=no''x"],
)
def test_a_query_is_read_as_utf8_whatever_the_request_says(api, parameter):
    headers = {"Content-Type": f"text/plain; {parameter}"}
    for text in ("+AAA-", "+2AA-", "%5Cud800"):
        answer = api.client.get(f"/api/v1/memories?subject={text}", headers=headers)
        assert answer.json()["results"] == []


def test_a_cursor_with_a_time_out_of_range_is_refused(api):
    cursor = urlsafe_base64_encode(json.dumps([0, "0001-01-01T00:00:00+23:59", 1]).encode())
    assert api.client.get("/api/v1/traces", {"cursor": cursor}).status_code == 400
