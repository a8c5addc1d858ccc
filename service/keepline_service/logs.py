"""Structured logs on stderr. They hold ids and causes, never conversation text or keys."""

import logging
import sys
import traceback
from pathlib import Path

import structlog

log = structlog.get_logger()


def configure(level: str) -> None:
    render = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), render],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)


class _Libraries(logging.Handler):
    """Passes on what libraries log, without the values and exception messages, which may quote a request."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[0].__name__ if record.exc_info and record.exc_info[0] else None
        log.warning(str(record.msg).partition("\n")[0][:120], library=record.name, error=error)


def fault(error: BaseException, **context: str) -> None:
    """Logs where an exception arose. Its message is left out, since a driver's may quote the data."""
    frames = [f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in traceback.extract_tb(error.__traceback__)]
    log.error("fault", error=type(error).__name__, sqlstate=getattr(error, "sqlstate", None), at=frames, **context)
