"""Keepline's errors in the form that OpenAI's clients read."""

from keepline_service.errors import ServiceError
from keepline_service.model import Json


def error_body(error: ServiceError, status: int) -> Json:
    """In OpenAI's shape."""
    if status == 401:
        kind = "authentication_error"
    elif status < 500:
        kind = "invalid_request_error"
    else:
        kind = "server_error"
    return {"error": {"message": str(error), "type": kind, "param": None, "code": error.reason.lower()}}
