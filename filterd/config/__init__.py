"""The settings. config.example.toml explains each one."""

from filterd.config.endpoints import Endpoint, NextHop
from filterd.config.loading import load_config
from filterd.config.settings import (
    Config,
    Http,
    Limits,
    Listener,
    Log,
    ModelSettings,
    StoreSettings,
    Thresholds,
    Users,
)

__all__ = [
    "Config",
    "Endpoint",
    "Http",
    "Limits",
    "Listener",
    "Log",
    "ModelSettings",
    "NextHop",
    "StoreSettings",
    "Thresholds",
    "Users",
    "load_config",
]
