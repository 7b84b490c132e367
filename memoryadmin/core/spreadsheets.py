import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from django.http import StreamingHttpResponse

# Some spreadsheets split at semicolons and tabs, so a cell may also begin after one.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])')


def csv_download(
    name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    """No cell of it is a formula."""

    def lines() -> Iterator[str]:
        yield "\ufeff" + _line(columns)  # without the mark, Excel does not read UTF-8
        yield from map(_line, rows)

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingHttpResponse(lines(), content_type="text/csv; charset=utf-8", headers=headers)


def _line(cells: Sequence[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(_FORMULA.sub("'", str(cell)) for cell in cells)
    return text.getvalue()
