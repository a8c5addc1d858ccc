"""What a failed call raises."""

from collections.abc import Mapping
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2


class KeeplineError(Exception):
    """`reason` is a name from the proto's `ErrorReason`, or empty when the server did not answer."""

    def __init__(
        self,
        message: str,
        code: grpc.StatusCode = grpc.StatusCode.INVALID_ARGUMENT,
        reason: str = "INVALID_ARGUMENT",
        details: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.details = dict(details or {})
        # The id that the write had. Send it again with this id, and it is stored at most once.
        self.request_id = ""


class NotFoundError(KeeplineError):
    """There is no such session or fact."""


class ConflictError(KeeplineError):
    """Someone else wrote first, or the append was rewound."""


class BudgetError(KeeplineError):
    """What is required does not fit."""

    @property
    def budget(self) -> int:
        return int(self.details["budget"])

    @property
    def required(self) -> int:
        return int(self.details["required"])

    @property
    def stored(self) -> bool:
        """Whether the call's append was stored all the same."""
        return self.details["stored"] == "true"


_BY_CODE = {
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.ABORTED: ConflictError,
    grpc.StatusCode.FAILED_PRECONDITION: BudgetError,
}


def from_rpc(failure: Any, address: str) -> KeeplineError:
    """From the error of a sync or an async call."""
    code, message, info = failure.code(), failure.details(), error_details_pb2.ErrorInfo()
    for name, value in failure.trailing_metadata() or ():
        if name == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    if info.reason:
        return _BY_CODE.get(code, KeeplineError)(message, code, info.reason, info.metadata)
    if code == grpc.StatusCode.UNAVAILABLE:
        message = f"No answer from Keepline at {address}. Is `keepline serve` running there? ({message})"
    elif code == grpc.StatusCode.DEADLINE_EXCEEDED:
        message = f"Keepline at {address} did not answer in time. A write may have been stored all the same."
    return KeeplineError(message, code, "")
