import json
import re

from django.core.management import call_command

from tests.accounts.test_access import api_routes


def test_the_schema_describes_every_route_and_gives_no_warning(tmp_path):
    file = tmp_path / "schema.json"
    call_command("spectacular", fail_on_warn=True, validate=True, format="openapi-json", file=file)
    paths = json.loads(file.read_text())["paths"]

    described = {(m.upper(), re.sub(r"{\w+}", "*", path)) for path in paths for m in paths[path]}
    assert described == {
        (method, "/" + re.sub(r"<\w+>", "*", route))
        for route, access in api_routes()
        for method in access
        if route.startswith("api/")
    }
