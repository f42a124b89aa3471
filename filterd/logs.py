"""Log events to standard error, one line each, as text or as JSON."""

import logging
import re
import sys
import time
from contextlib import suppress
from functools import lru_cache

import msgspec

_logger = logging.getLogger("filterd")
_PLAIN = re.compile(r"[!#-<>-~]+").fullmatch
_encode = msgspec.json.Encoder(enc_hook=str).encode


class _Lines(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json, self._stream = as_json, sys.stderr

    def emit(self, record: logging.LogRecord) -> None:
        """For libraries' records, and for those with a traceback."""
        fields = getattr(record, "fields", {})
        if record.exc_info:
            fields = {**fields, "traceback": logging.Formatter().formatException(record.exc_info)}
        try:
            self.write(record.getMessage(), record.levelno, fields)
        except Exception:
            self.handleError(record)

    def write(self, event: str, level: int, fields: dict[str, object]) -> None:
        name = logging.getLevelName(level).lower()
        fields = {"time": _timestamp(int(time.time())), "level": name, "event": event, **fields}
        if self._as_json:
            line = _encode({name: _printable(value) for name, value in fields.items()}).decode()
        else:
            texts = zip(fields, map(str, fields.values()), strict=True)
            line = " ".join(
                [f"{key}={text if _PLAIN(text) else _quote(text)}" for key, text in texts]
            )
        with suppress(OSError, ValueError):  # a log that is full or closed must not stop mail
            self._stream.write(line + "\n")
            self._stream.flush()


_lines: _Lines | None = None


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Log an event. Values may come from anyone: they are quoted, and stay on one line."""
    if not _lines:
        _logger.log(level, event)
    elif _logger.isEnabledFor(level):
        _lines.write(event, level, fields)  # a LogRecord would cost 3% of a message's CPU


def log_bug(event: str, /, **fields: object) -> None:
    """Log the exception that is being handled, with its traceback."""
    _logger.exception(event, extra={"fields": fields})


def start_logging(as_json: bool, level: str) -> None:
    global _lines
    _lines = _Lines(as_json)
    # Libraries log whole commands and requests below WARNING.
    logging.basicConfig(handlers=[_lines], level=logging.WARNING, force=True)
    _logger.setLevel(level.upper())


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def _printable(value: object) -> object:
    if isinstance(value, str) and not value.isprintable():
        return repr(value)[1:-1]
    return value


def _quote(text: str) -> str:
    return _encode(_printable(text)).decode()
