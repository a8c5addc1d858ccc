"""One OpenTelemetry span for each call, when a collector is configured."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from keepline_service.errors import SetupError

_SERVICE = "keepline.v1.MemoryService"

# Ends the span, given the reason why the call failed or "". Not the error's message, which may quote the conversation.
Span = Callable[[str], None]
# A function, since only a traced call pays for reading them.
Headers = Callable[[], Iterable[tuple[str, Any]]]
Tracer = Callable[[str, str, Headers], Span]


def tracer(endpoint: str) -> Tracer | None:
    if not endpoint:
        return None
    try:
        from opentelemetry import propagate, trace
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise SetupError('KEEPLINE_OTLP_ENDPOINT needs the "otel" extra') from None
    provider = TracerProvider(
        resource=Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "keepline")})
    )
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint)))
    spans = provider.get_tracer("keepline")

    def start(door: str, method: str, headers: Headers) -> Span:
        parent = propagate.extract(dict(headers()))
        attributes = {"rpc.system": door, "rpc.service": _SERVICE, "rpc.method": method}
        span = spans.start_span(f"{_SERVICE}/{method}", parent, trace.SpanKind.SERVER, attributes)

        def end(reason: str) -> None:
            if reason:
                span.set_status(trace.StatusCode.ERROR, reason)
            span.end()

        return end

    return start
