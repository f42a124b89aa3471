"""Time a call to a store's server, and turn its failure into a StoreError."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from filterd import metrics
from filterd.errors import StoreError


@contextmanager
def calling(store: str, *failures: type[Exception]) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    except failures as error:
        metrics.store_errors.inc()
        raise StoreError(f"{store}: {str(error) or 'no answer in time'}") from error
    finally:
        metrics.store_seconds.observe(time.perf_counter() - started)
