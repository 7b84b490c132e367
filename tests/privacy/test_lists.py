import re
import time
from datetime import date, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from memoryadmin.core.errors import Refused
from memoryadmin.privacy.lists import MAX_BYTES, read_list
from tests.cast import text_of

CLEAN = """email,type,received
ann@shop.example,deletion,2026-01-05
bob@shop.example,access,2026-01-17
"""
MEANT = [
    ("ann@shop.example", None, "deletion", date(2026, 1, 5)),
    ("bob@shop.example", None, "access", date(2026, 1, 17)),
]
FROM_A_SPREADSHEET = (
    "\ufeffErasure requests, January;;\r\n;;\r\nName;E-Mail;Request type\r\n"
    "Lee, Ann;ANN@SHOP.EXAMPLE;Erasure\r\n;;\r\nStone, Bob;Bob@Shop.Example;ACCESS\r\n;;\r\n"
)


def read(text):
    return [listed[1:] for listed in read_list(text.encode())]


def subjects(text):
    return [subject for subject, *_ in read(text)]


def dated(*cells):
    return "id;date\n" + "".join(f"u{number};{cell}\n" for number, cell in enumerate(cells))


def test_a_spreadsheet_with_semicolons_a_title_and_upper_case_emails_is_read():
    assert read_list(FROM_A_SPREADSHEET.encode()) == [
        (4, "ann@shop.example", None, "deletion", None),
        (6, "bob@shop.example", None, "access", None),
    ]


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " ,\xa0"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ";"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "empty columns": re.sub("(?m)^.+", r",\g<0>" + "," * 300, CLEAN),
    "titles": "Requests; all\nExported by,dpo@shop.example\nUser,dpo\n" + CLEAN,
    "other headers": CLEAN.replace("email,type,received", "E-mail address,Action,Date of request"),
    "other words": CLEAN.replace("deletion", "Right to be forgotten").replace("access", "Export"),
    "asked again later": CLEAN + "ANN@shop.example,erase,2026-02-01\n",
    "the later one first": CLEAN.replace("\n", "\nann@shop.example,erase,2026-02-01\n", 1),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_list_means_the_same_however_it_was_saved(text):
    assert read(text) == MEANT


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ANN@shop.example\n\nbob@shop.example,\n", ["ann@shop.example", "bob@shop.example"]),
        ("Customers\nemail\nann@shop.example\n", ["ann@shop.example"]),
        ("user_id\nAnn\nann\n007\n", ["Ann", "ann", "007"]),
        (
            'id\n="007"\nauth0|12\nsource:4\n"cn=a,dc=b"\n',
            ["007", "auth0|12", "source:4", "cn=a,dc=b"],
        ),
        ("id\nu1,\nu2,\n", ["u1", "u2"]),
        ("subject\nAnn Lee\nBob Stone\n", ["Ann Lee", "Bob Stone"]),
    ],
)
def test_one_column_is_a_list_of_deletions_with_ids_kept_exact(text, expected):
    assert read(text) == [(subject, None, "deletion", None) for subject in expected]


def test_one_id_in_two_tenants_is_two_requests():
    tenants = [tenant for _, tenant, *_ in read("id,tenant\nu1,North\nu1,south\nu2,\n")]
    assert tenants == ["North", "south", None]


@pytest.mark.parametrize(
    "cells",
    [
        ("05/01/2026", "17/01/2026"),
        ("1/5/26", "1/17/26"),
        ("5.1.2026 09:30", "17. 1. 2026"),
        ("2026/01/05", "2026-01-17T23:59:00+01:00"),
        ("5-Jan-26", "January 17th, 2026"),
        ("20260105", "Sat, 17 Jan 2026 10:00 CET"),
    ],
)
def test_dates_are_read_in_the_order_that_the_column_shows(cells):
    assert [row[-1] for row in read(dated(*cells))] == [date(2026, 1, 5), date(2026, 1, 17)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no requests"),
        ("email\n", "no requests"),
        ("u1\nu2\n", "Line 1: “u1” .* no header names"),
        ("ann@shop.example,access\n", "Line 1: .* no header names"),
        ("ann@shop.example\nemail\nbob@shop.example\n", "Line 1: .* above the header"),
        ("id,email\n1,ann@shop.example\n", "“id” and “email” could both be"),
        ("id,contact\n1,ann@shop.example\n", "“id” and “contact” could both be"),
        ("id\nu1\nid\nu2\n", "Line 3: .* second header"),
        ("id\nu1\nu2\n\nid,type\nu3,access\n", "second header"),
        ("id\nu1,u2\n", "Line 2: “u2” is beyond the last column"),
        ('id\nu1\n"u2\nu3\n', "Line 3 is not valid CSV"),
        ("id,name\n,Ann\n", "Line 2: “Ann” has no subject"),
        ("email\nann@shop\n", "“ann@shop” is not one email address"),
        ("subject\nAnn <ann@shop.example>\n", "is not one email address"),
        ('id\n"u1\nu2"\n', "cannot be an id"),
        ("id,tenant\nu1,a\0b\n", "cannot be an id"),
        *(
            (f"id;name\n{mangled};Ann\n", "an id that a spreadsheet changed")
            for mangled in ("1,23457E+11", "1234.0", "1,234", "1234567890123450000", "#REF!")
        ),
        ("id\nu1\nTotal\n", "Line 3: .* total or a footer"),
        ("name,id\nAnn,7\nBob,9\nTotal,2\n", "Line 4: “2” looks like a total"),
        ("id\nu1\nu2\n2\n", "Line 4: “2” looks like a total"),
        ("id\nChecked by Ann\nu1\n", "Line 2: .* footer"),
        ("id,type\nu1,rectification\n", "“rectification” is not a type"),
        ("id,type\nu1,access\nu2,\n", "Line 3: “u2” has no type"),
        ("id,type\nu1,\n", "Line 2: “u1” has no type"),
        ("id,wish\nu1,erase\nu2,Access\n", "Line 3: “Access” looks like a type"),
        ("id,wish\nu1,Opt-out\n", "“Opt-out” looks like a type"),
        (dated("2026-01-17", "05/01/2026"), "Line 3: .* more than one date"),
        (dated("17/01/2026", "01/18/2026"), "Line 3: .* unlike the lines above"),
        *((dated(cell), "not a whole date") for cell in ("46027", "Jan 2026", "2026-02-30")),
    ],
)
def test_doubt_is_refused_with_its_cause(text, message):
    with pytest.raises(Refused, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_way_to_save_it(encoding):
    with pytest.raises(Refused, match="CSV UTF-8"):
        read_list("email\nzoë@shop.example\n".encode(encoding))


def test_the_longest_list_is_read_whole_below_the_longest_title():
    ids = [f"u{number}" for number in range(1000)]
    text = "A title\n" * 20 + "\n".join(["id", *ids])
    assert subjects(text) == ids
    with pytest.raises(Refused, match="limit of 1,000 rows"):
        read(f"{text}\nanother")


@pytest.mark.parametrize(
    ("filling", "times", "limit"),
    [("u", MAX_BYTES, "1 MiB"), ("u\n", 500_000, "1,000 rows"), ("u,", 500_000, "200 columns")],
)
def test_a_list_past_a_limit_is_refused_quickly(filling, times, limit):
    started = time.process_time()
    with pytest.raises(Refused, match=f"limit of {limit}"):
        read("id,name\n" + filling * times)
    assert time.process_time() - started < 1.5


def opened(project):
    return sorted((r.named[1], r.type, r.identity) for r in project.privacy_requests.all())


def send(api, text):
    return api.client.post("/api/v1/privacy-requests/list", text.encode(), "text/csv")


def test_the_api_opens_a_request_for_each_row_as_the_ledger_spells_it(api, project):
    project.subjects.create(external_id="Ann@shop.example")

    response = send(api, FROM_A_SPREADSHEET)

    assert response.status_code == 201
    assert [request["type"] for request in response.json()] == ["deletion", "access"]
    assert opened(project) == [
        ("Ann@shop.example", "deletion", "vouched"),
        ("bob@shop.example", "access", "vouched"),
    ]


def test_the_api_opens_nothing_if_one_row_is_refused(api, project):
    today = timezone.now().date()
    response = send(api, dated(today, today + timedelta(days=30)))
    assert response.status_code == 400
    assert "Line 3: It cannot have been received" in response.content.decode()
    assert opened(project) == []


@pytest.mark.parametrize(
    ("ticked", "identity"), [({"vouched": "on"}, "vouched"), ({}, "unverified")]
)
def test_the_page_shows_the_list_and_opens_it_once_confirmed(
    administrator, project, ticked, identity
):
    upload = SimpleUploadedFile("list.csv", FROM_A_SPREADSHEET.encode())
    page = administrator.client.post(f"{administrator.base}/privacy/list", {"file": upload}).text
    assert "4 ann@shop.example not in the ledger deletion" in text_of(page)
    assert opened(project) == []

    [sent_back] = re.findall('name="list" value="([^"]+)"', page)
    assert "from the list: 2." in administrator.submits("/privacy/list", list=sent_back, **ticked)
    assert opened(project) == [
        ("ann@shop.example", "deletion", identity),
        ("bob@shop.example", "access", identity),
    ]


def test_the_page_says_why_a_list_is_refused(administrator):
    upload = SimpleUploadedFile("list.csv", b"email\nann\n")
    assert "Nothing was opened. Line 2" in administrator.submits("/privacy/list", file=upload)
