"""The programs on the page “Connect an agent”. Each runs as it is pasted."""

from typing import NamedTuple

from memoryadmin.traces.dialects.base import Dialect


class Snippet(NamedTuple):
    install: str
    code: str


_OPENTELEMETRY = "opentelemetry-sdk opentelemetry-exporter-otlp-proto-http"
_PROVIDER = """\
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

"""

GOVERNING = Snippet(
    'pip install "./sdk[langgraph]"',
    """\
from langgraph.store.memory import InMemoryStore
from memoryadmin_sdk import flush, govern

store = InMemoryStore()  # or your agent's own store
store = govern(store, name="example", subject=lambda namespace: namespace[1])

store.put(("memories", "ann"), "drink", {"content": "Likes green tea"})
flush()""",
)


def tracing(dialect: Dialect) -> Snippet:
    if dialect.npm_packages:
        return Snippet(f"npm install {dialect.npm_packages}", dialect.setup)
    provider = "" if dialect.makes_provider else _PROVIDER
    install = f"pip install {_OPENTELEMETRY} {dialect.packages}".strip()
    return Snippet(install, provider + dialect.setup)
