"""One thing that the doctor found."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"  # mail or lessons are being held up or lost, or soon will be


class Finding(NamedTuple):
    level: Level
    topic: str
    text: str
    cure: str | None


def fine(topic: str, text: str) -> Finding:
    return Finding(Level.OK, topic, text, None)


def warning(topic: str, text: str, cure: str) -> Finding:
    return Finding(Level.WARNING, topic, text, cure)


def problem(topic: str, text: str, cure: str) -> Finding:
    return Finding(Level.PROBLEM, topic, text, cure)
