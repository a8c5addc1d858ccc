"""One OpenTelemetry span for each call, when a collector is configured."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from keepline_service.errors import ServiceError, SetupError

Tracer = Callable[[str, str, Any], AbstractContextManager[None]]


def tracer(endpoint: str) -> Tracer:
    if not endpoint:
        nothing = nullcontext()
        return lambda service, method, context: nothing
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

    @contextmanager
    def traced(service: str, method: str, context: Any) -> Iterator[None]:
        parent = propagate.extract(dict(context.invocation_metadata()))
        attributes = {"rpc.system": "grpc", "rpc.service": service, "rpc.method": method}
        span = spans.start_span(f"{service}/{method}", parent, trace.SpanKind.SERVER, attributes)
        try:
            yield
        except Exception as error:
            # The reason alone: an exception's message may quote the conversation.
            span.set_status(trace.StatusCode.ERROR, error.reason if isinstance(error, ServiceError) else "INTERNAL")
            raise
        finally:
            span.end()

    return traced
