"""Failures that a caller can act on. `doors/errors.py` gives each class its status code."""

from typing import Self


class ServiceError(Exception):
    """`reason` names a value of the proto's `ErrorReason`; `details` travel as `ErrorInfo.metadata`."""

    reason = "INTERNAL"

    def __init__(self, message: str, *, reason: str = "", **details: object) -> None:
        super().__init__(message)
        self.reason = reason or self.reason
        self.details = details

    def reworded(self, message: str, **more: object) -> Self:
        error = type(self)(message, reason=self.reason)
        error.details = self.details | more
        return error


class InvalidError(ServiceError):
    reason = "INVALID_ARGUMENT"


class LimitError(InvalidError):
    reason = "LIMIT_EXCEEDED"


class NotFoundError(ServiceError):
    reason = "SESSION_NOT_FOUND"


class ConflictError(ServiceError):
    reason = "REVISION_MISMATCH"


class UnauthenticatedError(ServiceError):
    reason = "KEY_REQUIRED"


class UnavailableError(ServiceError):
    reason = "DATABASE_UNAVAILABLE"


class BudgetError(ServiceError):
    reason = "BUDGET_EXCEEDED"


class SetupError(Exception):
    """The process cannot start as it is configured. The message says what to change."""
