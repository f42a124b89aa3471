"""Log events to standard error, one line each, as text or as JSON."""

import logging
import re
import sys
import time

import msgspec

_logger = logging.getLogger("filterd")
_PLAIN = re.compile(r"[!#-<>-~]+").fullmatch
_encode = msgspec.json.Encoder(enc_hook=str).encode


def log(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    """Log an event. Values may come from anyone: they are quoted, and stay on one line."""
    _logger.log(level, event, extra={"fields": fields})


def log_bug(event: str, /, **fields: object) -> None:
    """Log the exception that is being handled, with its traceback."""
    _logger.exception(event, extra={"fields": fields})


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created)),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return _encode({name: _printable(value) for name, value in fields.items()}).decode()
        return " ".join(f"{name}={_quote(str(value))}" for name, value in fields.items())


def _printable(value: object) -> object:
    if isinstance(value, str) and not value.isprintable():
        return repr(value)[1:-1]
    return value


def _quote(text: str) -> str:
    return text if _PLAIN(text) else _encode(_printable(text)).decode()


def start_logging(as_json: bool, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json))
    # Libraries log whole commands and requests below WARNING.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(level.upper())
