"""Structured logs that carry no patient's name or ID.

Our own events name things by opaque keys. Exceptions and other libraries' messages can quote anything (a header's
value, a row, a URL), so of those only what the programmer wrote is kept: the type and place, or the unfilled template.
"""

import errno
import logging
import sys
import threading
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, Processor


def configure_logging(level: str = "INFO", json: bool | None = None) -> None:
    """To standard error: as JSON lines, unless that is a terminal."""
    as_json = not sys.stderr.isatty() if json is None else json
    shared: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper(fmt="iso")]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("vcdr"),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    formatter = structlog.stdlib.ProcessorFormatter(
        foreign_pre_chain=[_withhold_message, *shared],
        processors=[
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            _describe_exception,
            structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(),
        ],
        use_get_message=False,
        pass_foreign_args=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("vcdr").setLevel(level.upper())
    # Whatever these have to say comes back as an outcome or a receipt, with its cause.
    for name in ("pydicom", "pynetdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A failure to log would print the message and its arguments.
    threading.excepthook = _log_thread_death


def _withhold_message(_logger: object, _method: str, event: EventDict) -> EventDict:
    record: logging.LogRecord = event["_record"]
    kept = {key: event[key] for key in ("_record", "_from_structlog", "exc_info") if key in event}
    # A message without arguments may have been filled in by its caller already.
    template = {"template": record.msg} if event.get("positional_args") and isinstance(record.msg, str) else {}
    place = f"{Path(record.pathname).name}:{record.lineno}"
    return {"event": "library.message", "library": record.name, "place": place, **template, **kept}


def _describe_exception(_logger: object, _method: str, event: EventDict) -> EventDict:
    given = event.pop("exc_info", None)
    error = given[1] if isinstance(given, tuple) else sys.exception() if given is True else given
    if isinstance(error, BaseException):
        event["errors"] = [_name(link) for link in _chain(error)]
        frames = traceback.extract_tb(error.__traceback__)[-12:]
        event["traceback"] = [f"{'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} {f.name}" for f in frames]
    return event


def _chain(error: BaseException | None) -> list[BaseException]:
    links: list[BaseException] = []
    while error and error not in links:
        links.append(error)
        error = error.__cause__ or error.__context__
    return links


def _name(error: BaseException) -> str:
    """With the standard code of a system or database error, such as ENOSPC."""
    system_code = errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None
    code = system_code or getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
    return f"{type(error).__name__} ({code})" if code else type(error).__name__


def _log_thread_death(death: threading.ExceptHookArgs) -> None:
    structlog.get_logger().error("thread.died", exc_info=death.exc_value)
