"""Walks a project's pages, and compares every figure that is a link with the list that it opens."""

import csv
import io
import re
from collections import Counter
from html import unescape
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx
from django.urls import resolve
from django.utils.html import strip_tags

LINK = re.compile(r'<a\b[^>]*?href="([^"#]+)[^"]*"[^>]*>(.*?)</a>', re.DOTALL)
# A tile, a bar of a chart, a share, or a link whose text begins with its number.
FIGURES = [
    re.compile(pattern)
    for pattern in (
        r"<strong>([\d,]+)</strong>",
        r"<title>[^<]*: ([\d,]+)</title>",
        r'<span class="number">([\d,]+)</span>',
        r"^\s*(\d[\d,]*)(?: (?!days\b)[a-z][^<]*)?\s*$",
    )
]
NOT_PAGES = re.compile(r"export|\.csv|page=")
EACH = 2  # pages of one route with the same filters


def links_in(markup, address):
    for href, inner in LINK.findall(markup.partition("<main")[2] or markup):
        found = next(filter(None, (figure.search(inner) for figure in FIGURES)), None)
        count = int(found[1].replace(",", "")) if found else None
        yield urljoin(address, unescape(href)), count, " ".join(strip_tags(inner).split())


def rows_at(client, address):
    answer = client.get(httpx.URL(address).copy_add_param("export", "csv"))
    if not answer.headers["Content-Type"].startswith("text/csv"):
        return "a page with no export"
    return len(list(csv.reader(io.StringIO(answer.text)))) - 1


def assert_figures_equal_their_lists(url, page):
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    base, kinds, checked, wrong = f"{url}/p/demo", Counter(), set(), []
    with httpx.Client(cookies=cookies, follow_redirects=True, timeout=60) as client:
        sidebar = client.get(base).text.partition("<main")[0]
        queue = [address for address, *_ in links_in(sidebar, base)] + [f"{base}?days=7"]
        for address in queue:
            parts = urlsplit(address)
            if (
                not address.startswith(base)
                or NOT_PAGES.search(address)
                or (address, None) in checked
            ):
                continue
            kinds[kind := (resolve(parts.path).route, *sorted(dict(parse_qsl(parts.query))))] += 1
            if kinds[kind] > EACH:
                continue
            checked.add((address, None))
            markup = client.get(address).raise_for_status().text
            if 'class="pager"' in markup and "Next</a>" in markup and " as CSV</a>" not in markup:
                wrong.append(f"{address} has a list with no export")
            for target, count, text in links_in(markup, address):
                queue.append(target)
                if count is not None and (target, count) not in checked:
                    checked.add((target, count))
                    rows = rows_at(client, target)
                    # A customer of the live demo may have come by meanwhile.
                    again = links_in(client.get(address).text, address) if rows != count else ()
                    if rows != count and (target, rows) not in {link[:2] for link in again}:
                        wrong.append(f"{address}: “{text}” opens {target}, with {rows}")
    assert not wrong, "\n".join(wrong)
    assert sum(count is not None for _, count in checked) > 100
