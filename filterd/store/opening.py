"""Pick the kind of store that a URL names."""

from pathlib import Path

from filterd.config import Config
from filterd.store.records import Records


def open_records(config: Config) -> Records:
    # Imported here, because redis-py alone takes longer to load than a small command to run.
    if config.store_url.startswith("sqlite://"):
        from filterd.store.sqlite import SqliteRecords

        return SqliteRecords(Path(config.store_url.removeprefix("sqlite://")))
    from filterd.store.redis import RedisRecords

    return RedisRecords(config.store_url, config.store.prefix)
