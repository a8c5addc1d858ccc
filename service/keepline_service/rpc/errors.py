"""The one place where a failure becomes a gRPC status."""

import grpc
from google.protobuf import any_pb2
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from keepline_service import errors, logs
from keepline_service.store.database import TRANSIENT

_CODES = {
    errors.InvalidError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.ConflictError: grpc.StatusCode.ABORTED,
    errors.BudgetError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
}
# A status travels in a header, twice, and clients refuse headers past 8 KiB.
_MAX_MESSAGE = 500


def explain(error: Exception, method: str) -> errors.ServiceError:
    """What the caller is told. A driver's or a library's own words are never passed on."""
    if isinstance(error, errors.ServiceError):
        return error
    if isinstance(error, DecodeError):
        return errors.InvalidError("The request is not valid protobuf, or has text that is not UTF-8.")
    if isinstance(error, TRANSIENT):
        logs.log.warning("database unavailable", method=method, cause=type(error).__name__)
        return errors.UnavailableError("Postgres is not answering. Retry with the same request_id.")
    logs.fault(error, method=method)
    return errors.ServiceError("Keepline failed on this call. The server's log says where; please report it.")


def to_status(error: errors.ServiceError) -> grpc.Status:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), grpc.StatusCode.INTERNAL)
    metadata = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in error.details.items()
    }
    detail = any_pb2.Any()
    detail.Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="keepline", metadata=metadata))
    return rpc_status.to_status(
        status_pb2.Status(code=code.value[0], message=str(error)[:_MAX_MESSAGE], details=[detail])
    )
