"""The one place where a failure becomes what a caller is told, with its gRPC code and HTTP status."""

from dataclasses import dataclass

from google.protobuf.message import DecodeError

from keepline_service import errors, logs, metrics
from keepline_service.store.database import TRANSIENT


class ForeignError(errors.ServiceError):
    """The request was meant for another host, or was made by another site."""

    reason = "KEY_REQUIRED"


@dataclass(frozen=True, slots=True)
class Code:
    name: str  # As gRPC and Connect have it
    http_status: int


_CODES = {
    errors.InvalidError: Code("invalid_argument", 400),
    errors.BudgetError: Code("failed_precondition", 400),
    errors.UnauthenticatedError: Code("unauthenticated", 401),
    ForeignError: Code("permission_denied", 403),
    errors.NotFoundError: Code("not_found", 404),
    errors.ConflictError: Code("aborted", 409),
    errors.UnavailableError: Code("unavailable", 503),
}
_INTERNAL = Code("internal", 500)


def code_of(error: errors.ServiceError) -> Code:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), _INTERNAL)


def report(error: Exception, method: str) -> errors.ServiceError:
    """Counts a failed call, and returns what its caller is told."""
    told = explain(error, method)
    metrics.call_errors.labels(method, told.reason).inc()
    return told


def explain(error: Exception, method: str) -> errors.ServiceError:
    """A driver's or a library's own words are never passed on."""
    if isinstance(error, errors.ServiceError):
        return error
    if isinstance(error, DecodeError):
        return errors.InvalidError("The request is not valid protobuf, or has text that is not UTF-8.")
    if isinstance(error, TRANSIENT):
        logs.log.warning("database unavailable", method=method, cause=type(error).__name__)
        return errors.UnavailableError("Postgres is not answering. Retry with the same request_id.")
    logs.fault(error, method=method)
    return errors.ServiceError("Keepline failed on this call. The server's log says where; please report it.")
