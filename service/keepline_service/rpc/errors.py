"""A failure as a gRPC status. doors/errors.py chooses its words and its code."""

import grpc
from google.protobuf import any_pb2
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from keepline_service.doors.errors import code_of
from keepline_service.errors import ServiceError

# A status travels in a header, twice, and clients refuse headers past 8 KiB.
_MAX_MESSAGE = 500


def error_info(error: ServiceError) -> error_details_pb2.ErrorInfo:
    metadata = {
        key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in error.details.items()
    }
    return error_details_pb2.ErrorInfo(reason=error.reason, domain="keepline", metadata=metadata)


def to_status(error: ServiceError) -> grpc.Status:
    code = grpc.StatusCode[code_of(error).name.upper()]
    detail = any_pb2.Any()
    detail.Pack(error_info(error))
    return rpc_status.to_status(
        status_pb2.Status(code=code.value[0], message=str(error)[:_MAX_MESSAGE], details=[detail])
    )
