"""The HTTP listener: the API, the console, the metrics and the health checks."""

from filterd.web.server import serving

__all__ = ["serving"]
