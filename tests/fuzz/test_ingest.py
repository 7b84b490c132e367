import gzip
import io
import json
import zlib
from contextlib import suppress
from random import Random

from django.db import transaction
from google.protobuf.json_format import MessageToDict

from memoryadmin.ledger.masking import BUILT_IN, Masker, own_pattern
from memoryadmin.traces import bodies, dialects, encodings, otlp
from memoryadmin.traces.cleanup import MAX_VALUE_CHARACTERS, clean
from memoryadmin.traces.files import read_file
from memoryadmin.traces.reader import Reader
from tests.fuzz.hostile import SEED, TEXTS, damaged, mutated, sizes
from tests.fuzz.runs import DONORS, SEEDS, mutated_run, requests_of

LIMIT = 2**20
PACKERS = {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress, "zstd": bodies.zstd.compress}
KEY = "AKIA" + "Q7" * 8
# The beginnings and the middles of secrets, which keep a pattern looking for the end.
FRAGMENTS = [
    *("password", "token", "secret", "api_key", "cookie", "Bearer ", "authorization", "mysql "),
    *("-----BEGIN ", "PRIVATE KEY", "sk-", "eyJ", "eyJaaaaaaaa.", "SG.", "?sig=", "://", " -u "),
    *(
        "4111",
        "4111 ",
        "0.1234,",
        " for ",
        " is ",
        "[masked ",
        "\\n",
        "\\u00a0",
        *":=@\"'\\ *-.[{a1",
    ),
]


def spans_of(run, chance):
    traces, logs = requests_of(run, chance)
    return otlp.read_spans(traces).spans + otlp.read_logs(logs).spans


def read(spans):
    Reader().observe_trace([(span, clean(span, BUILT_IN)) for span in spans])
    for span in spans:
        for message in dialects.contents(span).messages:
            assert isinstance(message.text, str)


def test_the_seeds_speak_every_dialect():
    spans = [span for run in SEEDS for span in spans_of(run, Random(SEED))]
    assert {dialects.dialect_of(span) for span in spans} >= set(dialects.DIALECTS)


@sizes(quick=150, long=4000)
def test_a_damaged_body_or_file_is_read_or_refused(faults, count):
    for number in range(count):
        chance = Random(f"{SEED} {number}")
        request = chance.choice(
            requests_of(chance.choice(SEEDS)[:3], chance)[:1] * 4 + _logs(chance)
        )
        is_json, encoding = chance.random() < 0.6, chance.choice(list(PACKERS))
        body = request.SerializeToString()
        if is_json:
            body = json.dumps(mutated(MessageToDict(request), chance)).encode()
        body = damaged(body, chance) if not is_json or chance.random() < 0.3 else body
        packed = PACKERS[encoding](body)
        packed = damaged(packed, chance) if chance.random() < 0.2 else packed

        with faults.trying((number, body)), suppress(encodings.Malformed, bodies.TooLarge):
            body, message = bodies.decompress(packed, encoding, LIMIT), type(request)()
            if is_json:
                encodings.from_json(encodings.load_json(body), message)
            else:
                encodings.from_protobuf(body, message)
            is_logs = hasattr(message, "resource_logs")
            read((otlp.read_logs if is_logs else otlp.read_spans)(message).spans)

        file = chance.choice(
            [packed, packed + b"\n" + body, (len(packed).to_bytes(4) + packed) * 2]
        )
        with faults.trying((number, file)):
            for piece in read_file(io.BytesIO(file), LIMIT):
                piece.encode() if isinstance(piece, str) else read(piece.spans)
    faults.assert_none()


def _logs(chance):
    run = chance.choice([run for run in SEEDS if any(span["is_log"] for span in run)])
    return requests_of(run, chance)[1:]


@sizes(quick=400, long=10_000)
def test_every_dialect_reads_mutated_spans(faults, count):
    for number in range(count):
        chance = Random(f"{SEED} {number}")
        spans = spans_of(mutated_run(chance), chance)
        with faults.trying(number):
            read(spans)
    faults.assert_none()


@sizes(quick=100, long=1500)
def test_masking_finds_a_key_among_any_noise(faults, count):
    maskers = [BUILT_IN, Masker([own_pattern("pin", r"(a+)+\d|\C\b")])]
    for number in range(count):
        chance = Random(f"{SEED} {number}")
        masker, name = chance.choice(maskers), chance.choice([*FRAGMENTS, *TEXTS])
        noise = "".join(chance.choices(chance.choice([FRAGMENTS, FRAGMENTS + TEXTS]), k=12))
        value = mutated(chance.choice(DONORS)[1], chance, [(name, noise)])
        with faults.trying((number, noise)):
            assert KEY not in masker.text(f"{noise} {KEY} {noise}", name)
            assert KEY not in masker.text(json.dumps({name: [value, KEY]}))
    faults.assert_none()


@sizes(quick=2, long=40)
def test_a_long_repetition_stalls_neither_masking_nor_a_dialect(faults, count):
    """Work that grows with the square of the length would take minutes here."""
    for number in range(count):
        chance = Random(f"{SEED} {number}")
        unit = "".join(chance.choices(FRAGMENTS, k=chance.randint(1, 3)))
        lead = "".join(chance.choices(FRAGMENTS, k=chance.randint(0, 3)))
        long = f"{lead}{unit * (MAX_VALUE_CHARACTERS // len(unit))}"
        spans = spans_of(chance.choice(SEEDS), chance)
        span = chance.choice(spans)
        span.attributes[chance.choice([*span.attributes, "input.value"])] = long
        with faults.trying((number, lead, unit)):
            BUILT_IN.text(f"{long} password: sk-{'a1' * 12} mysql ://a:b@ 4111111111111111")
            read(spans)
    faults.assert_none()


@sizes(quick=20, long=300)
def test_mutated_runs_reach_the_ledger_the_analysis_and_the_pages(
    faults, count, project, exporter, api, administrator, worker
):
    for first in range(0, count, 20):
        with transaction.atomic():
            for number in range(first, first + 20):
                chance = Random(f"{SEED} {number}")
                requests = requests_of(mutated_run(chance), chance)
                for route, request in zip(("/v1/traces", "/v1/logs"), requests, strict=True):
                    if body := request.SerializeToString():
                        with faults.trying(number), transaction.atomic():
                            answer = exporter.client.post(route, body, "application/x-protobuf")
                            assert answer.status_code == 200, answer.content
            with faults.trying(f"the sweeps after {first}"), transaction.atomic():
                worker.sweeps()
                assert api.get("status")["backlog"] == 0
            for route in _rows_of(project, Random(first)):
                with faults.trying((first, route)), transaction.atomic():
                    api.get(route)
                    administrator.opens(f"/{route}")
            transaction.set_rollback(True)
    faults.assert_none()


def _rows_of(project, chance):
    yield from ("memories", "traces", "subjects", "stores", "findings", "decisions")
    for kind, key in {"memories": "uid", "traces": "otel_id", "decisions": "uid"}.items():
        ids = list(getattr(project, kind).order_by("pk").values_list(key, flat=True))
        yield from (f"{kind}/{id_}" for id_ in chance.sample(ids, min(6, len(ids))))
