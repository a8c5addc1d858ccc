"""The MCP door: the memory tools over streamable HTTP and over stdio."""

from keepline_service.errors import InvalidError
from keepline_service.limits import check_id


def session_for(session_id: str, user_id: str, how_to_set: str) -> str:
    """The caller's configuration names the session. With only a user, it is one that is kept for that user's notes."""
    if not (session_id or user_id):
        raise InvalidError(f"Say whose memory this is: {how_to_set}, or both.")
    check_id(user_id, "the user id", required=False)
    return check_id(session_id or f"mcp:{user_id}", "the session id")
