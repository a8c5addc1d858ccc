"""The two ways in which a call to a model can fail."""


class ModelError(Exception):
    """Its text never quotes a server's reply, which may echo the conversation or the key."""


class OutageError(ModelError):
    """The server cannot answer anyone just now. Nothing may be skipped because of it."""

    def __init__(self, message: str, *, retry_after: float = 0, slow: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.slow = slow


class BadReplyError(ModelError):
    """The server failed on this input. A smaller one may work."""

    def __init__(self, message: str, *, blames: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        # The parameters of the request that the server's refusal names.
        self.blames = blames
